"""How often intervals cover the truth, and how often two like sets get a finding."""

import argparse
import sys
from itertools import product

import numpy as np
from harness import HERE, finish, say

from simgap.measure.estimates import overall

sys.path.append(str(HERE.parent / "tests"))
from populations import detections, segmentations, trial

MAKERS = {"mAP": detections, "mIoU": segmentations}
CLASSES = (1, 8, 20)
# By the length of a clip: the images of the real set, and of the simulated one.
SIZES = {1: ((20, 20), (30, 400), (100, 100), (500, 50)), 5: ((40, 400), (200, 200))}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--populations", type=int, default=8)
    parser.add_argument("--trials", type=int, default=20, help="from each population")
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    trials = {}
    for metric, classes, clip_length in product(MAKERS, CLASSES, SIZES):
        name = f"{metric}, {classes} classes, clips of {clip_length}"
        say(name)
        for _ in range(options.populations):
            population = MAKERS[metric](rng, classes, clip_length)
            truth = overall(population.tally())
            for sizes in SIZES[clip_length]:
                trials.setdefault(f"{name}, {sizes[0]} against {sizes[1]} images", []).extend(
                    trial(population, truth, rng, *sizes) for _ in range(options.trials)
                )
    means = {
        name: {key: round(float(np.mean([row[key] for row in rows])), 3) for key in rows[0]}
        for name, rows in trials.items()
    }
    finish(means, options.json)


if __name__ == "__main__":
    main()
