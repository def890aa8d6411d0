"""pydensecrf2 on saved frames. It saves the labels, and prints the seconds that they took."""

import sys
import time

import numpy as np
from pydensecrf.densecrf import DenseCRF2D
from pydensecrf.utils import unary_from_softmax


def labels_of(image, probabilities, settings):
    classes, height, width = probabilities.shape
    crf = DenseCRF2D(width, height, classes)
    crf.setUnaryEnergy(unary_from_softmax(probabilities, clip=1e-8))
    crf.addPairwiseGaussian(settings["smooth_reach"], settings["smooth_weight"])
    crf.addPairwiseBilateral(
        settings["colour_reach"], settings["colour_range"], image, settings["colour_weight"]
    )
    return np.argmax(crf.inference(settings["iterations"]), axis=0).reshape(height, width)


if __name__ == "__main__":
    stored = {k: v if v.ndim else v.item() for k, v in np.load(sys.argv[1]).items()}
    started = time.perf_counter()
    labels = [
        labels_of(*pair, stored) for pair in zip(stored["images"], stored["unaries"], strict=True)
    ]
    print(time.perf_counter() - started)
    np.save(sys.argv[2], labels)
