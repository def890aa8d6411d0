"""Sim against sim: how much of a hidden change to a world `simgap tune` finds again."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import finish

import simgap
from simgap.core.priors import priors_in
from simgap.core.settings import nested
from simgap.diagnose.tunable_params import TunableParams
from simgap.render.source import load_source

HIDDEN = {
    "sensor.exposure": {"normal": [0.8, 0.55]},
    "sensor.saturation": {"uniform": [0.2, 0.8]},
    "sensor.blur": {"uniform": [0.9, 1.45]},
    "light.cloud_cover": {"uniform": [0, 0.3]},
    "light.time": {"choice": {"day": 11, "dusk": 2, "night": 7}},
    "camera.pitch": {"normal": [7, 3]},
    "camera.fov": {"uniform": [70, 102]},
    "road.district": {"choice": {"centre": 1.5, "suburb": 4, "country": 4.5}},
    "road.curvature": {"normal": [0.012, 0.005]},
}


def priors_of(world, changes=None):
    source = load_source(world, changes)
    return priors_in(source.priors) | priors_in(source.sensor, "sensor.")


def position(params, key, prior):
    """Of a prior's mean, or of its choices' chances, in deviations of the starting prior."""
    found = params.positions([{key: prior.at(u)} for u in (np.arange(500) + 0.5) / 500]).mean(
        axis=0
    )
    return found[np.isfinite(found)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=300, help="of the hidden world")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    params = TunableParams(priors_of("street"))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        simgap.render("street", options.frames, folder / "hidden", spp=8, seed=31, set=HIDDEN)
        started = time.perf_counter()
        result = simgap.tune(
            "street", folder / "hidden/images", folder / "tuned.yaml", cache=folder / "cache"
        )
        seconds = time.perf_counter() - started
        tuned = priors_of(result.out)
    hidden = priors_of("street", nested(HIDDEN))
    removed = {}
    for key in HIDDEN:
        truth, found = (position(params, key, priors[key]) for priors in (hidden, tuned))
        removed[key] = round(100 * (1 - np.linalg.norm(found - truth) / np.linalg.norm(truth)))
    moved = {
        p.name: round(float(np.linalg.norm(position(params, p.name, tuned[p.name]))), 2)
        for p in result.parameters
        if p.name not in HIDDEN
    }
    left = len(set(result.unchanged) - HIDDEN.keys())
    finish(
        {
            "percent_of_error_removed": removed,
            "right_but_moved_by_deviations": moved,
            "right_and_left": left,
            "seconds": seconds,
        },
        options.json,
    )


if __name__ == "__main__":
    main()
