"""Kill a small study at random moments, or fill its disk, and check that a rerun mends it.

python tools/faults.py --kills 20
python tools/faults.py --fills 8 --small-disk /mnt/scratch   # an empty disk of 1 or 2 GB
"""

import argparse
import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SETTINGS = ("frames={train: 24, test: 4}", "size=84x56", "train.steps=60", "draws=50")
# Checkpoints at every step, so that kills land on them too.
PROGRAM = (
    "import simgap.cli, simgap.train.settings as s; s.CHECKPOINT_SECONDS = 0; simgap.cli.main()"
)
MAX_DISK = 8e9


def start(folder, settings):
    arguments = [word for setting in (*SETTINGS, *settings) for word in ("--set", setting)]
    command = [sys.executable, "-c", PROGRAM, "run", "quickstart", *arguments]
    return subprocess.Popen(
        [*command, "--cache", folder / "cache", "--out", folder / "out"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        # A harness that runs in the background would hand on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def outcome(folder):
    """Hashes of what the study delivered, less where its cache lay."""
    found = {}
    for name in ("results.json", "results.csv", "report.html", "models/*/*"):
        for file in (folder / "out").glob(name):
            content = file.read_bytes().replace(os.fsencode(folder), b"")
            found[file.relative_to(folder).as_posix()] = hashlib.sha256(content).hexdigest()
    return found


def finished(folder, settings):
    process = start(folder, settings)
    log = process.communicate()[1]
    assert process.returncode == 0, log
    return outcome(folder)


def kill(folder, settings, seconds, how):
    process = start(folder, settings)
    time.sleep(seconds)
    process.send_signal(how)
    return f"{how.name} after {seconds:.1f} s", process.communicate()[1]


def fill(folder, settings, free):
    ballast = folder / "ballast"
    with ballast.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(folder).free - free)
    process = start(folder, settings)
    log = process.communicate()[1]
    assert process.returncode in (0, 2) and "Traceback" not in log, log
    ballast.unlink()
    return f"{free / 1e6:.1f} MB free", log


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=0)
    parser.add_argument("--fills", type=int, default=0)
    parser.add_argument("--small-disk", type=Path, help="The disk to fill, for --fills.")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    rng = random.Random(0)
    if options.fills and not (
        options.small_disk and shutil.disk_usage(options.small_disk).total < MAX_DISK
    ):
        parser.error("--fills needs --small-disk, a disk of its own of under 8 GB")
    with tempfile.TemporaryDirectory(dir=options.small_disk) as scratch:
        folder = Path(scratch).resolve() / "study"
        started = time.perf_counter()
        expected = finished(folder, options.set)
        seconds = time.perf_counter() - started
        needed = sum(file.stat().st_size for file in folder.rglob("*"))
        for number in range(options.kills + options.fills):
            shutil.rmtree(folder)
            folder.mkdir()
            if number < options.kills:
                how = signal.SIGINT if number % 5 == 4 else signal.SIGKILL
                moment = seconds * (number + rng.random()) / options.kills
                fault, log = kill(folder, options.set, moment, how)
            else:
                share = (number - options.kills + rng.random()) / options.fills
                fault, log = fill(folder, options.set, round(needed * share**3))
            assert outcome(folder).items() <= expected.items() or "error:" in log, fault
            differing = finished(folder, options.set).items() ^ expected.items()
            assert not differing, (fault, differing)
            print(
                json.dumps({"fault": fault, "at": "".join(log.splitlines()[-1:])[:100]}), flush=True
            )


if __name__ == "__main__":
    main()
