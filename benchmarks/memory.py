"""The renderer's memory and time a frame along one long run, which should both stay flat."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from harness import SIMGAP, finish

PARTS = 5


def resident_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=5000)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    marks = []
    with tempfile.TemporaryDirectory() as scratch:
        # Small pictures, as what could grow belongs to the scenes.
        arguments = [
            "-n",
            str(options.frames + 20),
            "--size",
            "64x48",
            "--spp",
            "1",
            "--out",
            f"{scratch}/data",
        ]
        with subprocess.Popen(
            [*SIMGAP, "render", "street", *arguments], stdout=subprocess.DEVNULL
        ) as process:
            started = time.perf_counter()
            for part in range(1, PARTS + 1):
                frames = part * options.frames // PARTS
                while process.poll() is None and not list(
                    Path(scratch).glob(f".*/images/{frames:06d}.png")
                ):
                    time.sleep(0.05)
                now = time.perf_counter()
                each = (now - started) * PARTS / options.frames
                marks.append(
                    {
                        "frames": frames,
                        "megabytes": resident_megabytes(process),
                        "seconds_a_frame": each,
                    }
                )
                started = now
    finish({"marks": marks}, options.json)


if __name__ == "__main__":
    main()
