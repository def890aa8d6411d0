"""Time the parts of the paper-scale studies, as the reference that dry runs scale from.

Run it on an idle machine with no GPU, after a change to those studies or to their speed.
"""

import tempfile
from pathlib import Path

import simgap
from simgap.core.files import read_json, write_json
from simgap.pipeline.steps import Runner
from simgap.study.timings import REFERENCE, Timings


def main():
    with tempfile.TemporaryDirectory() as cache:
        Timings(Runner(Path(cache)), measure=True).probe()
        for study in ("detectors", "fidelity"):
            simgap.run(study, scale="paper", dry_run=True, measure=True, cache=cache)
        found = {
            name: {key: float(f"{value:.3g}") for key, value in cost.items()}
            for file in Path(cache).glob("steps/timing-*/measured.json")
            for name, cost in read_json(file).items()
        }
    write_json(REFERENCE, dict(sorted(found.items())), indent=1)


if __name__ == "__main__":
    main()
