"""IoU near true boundaries, where sharp renders are suspected to mislead a model most."""

import cv2
import numpy as np

from simgap.measure.iou import counts_of

WIDTHS = (1, 2, 4, 8, 16, 32)  # pixels on each side of a boundary


def banded_confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """(bands + 1, K, K + 1): the confusion within each of WIDTHS, and then over all pixels. The
    last column is for predictions of no class."""
    inner = np.ones(truth.shape, bool)
    across = truth[:, 1:] == truth[:, :-1]
    down = truth[1:] == truth[:-1]
    inner[:, 1:] &= across
    inner[:, :-1] &= across
    inner[1:] &= down
    inner[:-1] &= down
    distance = cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    # A pixel beside a boundary is at distance 0, and in the band of width 1.
    ring = np.zeros(truth.shape, np.uint8)
    for width in WIDTHS:
        ring += distance >= width
    side = classes + 1
    cells = (ring.astype(np.int32) * side + np.minimum(truth, classes)) * side
    counts = np.bincount(
        (cells + np.minimum(predicted, classes)).ravel(), None, (len(WIDTHS) + 1) * side**2
    )
    return counts.reshape(-1, side, side)[:, :classes].cumsum(axis=0)


def trimap_counts(confusions: np.ndarray) -> np.ndarray:
    """(bands, 3, K), as `pixel_counts` gives them."""
    return np.array([counts_of(confusion) for confusion in confusions[:-1]])
