"""simgap's dense CRF beside pydensecrf2: ten iterations over seven classes, on one core each."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import HERE, finish, peer_python, timed
from PIL import Image

import simgap
from simgap.models.crf.settings import CrfSettings

SIZES = ("480x360", "1024x512")
FRAMES = 6


def coarse_probabilities(mask, rng):
    """What a segmenter gives: the truth at an eighth of the size, with noise."""
    scores = 3.0 * (mask[4::8, 4::8] == np.arange(7)[:, None, None])
    scores = (scores + rng.normal(0, 1, scores.shape)).astype(np.float32)
    size = mask.shape[::-1]
    odds = np.exp([Image.fromarray(s).resize(size, Image.Resampling.BILINEAR) for s in scores])
    return odds / odds.sum(axis=0)


def measure(size, folder, peer):
    simgap.render("street", FRAMES, folder / size, size=size, spp=8)
    samples = simgap.load_dataset(folder / size).samples
    rng = np.random.default_rng(0)
    images = np.array([Image.open(sample.image) for sample in samples])
    masks = (np.array(Image.open(sample.mask.path)) for sample in samples)
    unaries = np.array([coarse_probabilities(mask, rng) for mask in masks])
    np.savez(folder / "in.npz", images=images, unaries=unaries, **CrfSettings().model_dump())
    script = HERE / "peers" / "run_crf.py"
    theirs = float(timed(peer, script, folder / "in.npz", folder / "out.npy").output)
    simgap.dense_crf(images[0, :8, :8], unaries[0, :, :8, :8])  # loads the compiled code
    started = time.perf_counter()
    labels = [simgap.dense_crf(*pair).argmax(axis=0) for pair in zip(images, unaries, strict=True)]
    return {
        "simgap": (time.perf_counter() - started) / FRAMES,
        "pydensecrf2": theirs / FRAMES,
        "agreement": float(np.mean(np.load(folder / "out.npy") == labels)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    peer = peer_python("crf", "cython", "setuptools", "numpy", from_source=["pydensecrf2==1.1"])
    with tempfile.TemporaryDirectory() as scratch:
        raw = {size: measure(size, Path(scratch), peer) for size in SIZES}
    ratios = {size: times["pydensecrf2"] / times["simgap"] for size, times in raw.items()}
    finish({"ratios": ratios, "seconds_a_frame": raw}, options.json)


if __name__ == "__main__":
    main()
