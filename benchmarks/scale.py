"""What grows with a paper-scale study: planning, scheduling, and memory in training."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import LocalCluster
from harness import SIMGAP, finish, timed
from PIL import Image

from simgap.pipeline.cache import open_runner
from simgap.pipeline.steps import Stage, Step

STEPS = 10_000


def planning(folder):
    """Seconds of a dry run from an empty cache and again, and the study's estimated seconds."""
    found = {}
    for study in ("detectors", "fidelity"):
        command = (*SIMGAP, "run", study, "--scale", "paper", "--dry-run", "--json")
        first, again = (timed(*command, "--cache", folder / study) for _ in range(2))
        plan = json.loads(again.output)
        found[study] = {
            "first": first.seconds,
            "again": again.seconds,
            "estimated": plan["seconds"],
            "steps": len(plan["to_do"]),
        }
    return found


def scheduling(cache, scheduler):
    """Seconds for steps that do nothing, but are locked, sealed and published as real ones are."""
    started = time.perf_counter()
    with open_runner(cache, scheduler, None) as runner:
        runner.complete(
            [Step(Stage("nothing", 1), "", number, Path.exists) for number in range(STEPS)]
        )
    return time.perf_counter() - started


def training_megabytes(folder, count):
    """The peak while DeepLab reads `count` small images and trains."""
    rng = np.random.default_rng(0)
    data = folder / f"data{count}"
    for kind, shape, levels in (("images", (48, 64, 3), 256), ("masks", (48, 64), 2)):
        (data / kind).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(rng.integers(levels, size=shape, dtype=np.uint8)).save(
                data / kind / f"{number}.png", compress_level=0
            )
    model = ("--model", "deeplab-test_resnet", "--set", "weights=random", "--set", "width=64")
    epoch = ("--set", "batch=50", "--set", "epochs=1", "--set", "augmentation=mirror")
    return timed(
        *SIMGAP, "train", data, "--names", "a,b", *model, *epoch, "--out", folder / f"model{count}"
    ).peak_megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    here = "127.0.0.1:0"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        result = {
            "planning": planning(folder),
            "scheduling": {"inline": scheduling(folder / "a", None)},
        }
        with LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=here,
            worker_dashboard_address=here,
        ) as cluster:
            result["scheduling"]["dask"] = scheduling(folder / "b", cluster.scheduler_address)
        result["training_megabytes"] = {n: training_megabytes(folder, n) for n in (5_000, 50_000)}
    finish(result, options.json)


if __name__ == "__main__":
    main()
