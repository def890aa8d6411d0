"""What the benchmarks share: peers in their own environments, timing, and the output."""

import json
import os
import platform
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
SIMGAP = [sys.executable, "-m", "simgap"]


class Timed(NamedTuple):
    seconds: float
    peak_megabytes: float
    output: str


def say(message):
    print(message, file=sys.stderr, flush=True)


def add_device_option(parser):
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")


def use_device(device):
    """For this process and those that it starts. It must come before any use of CUDA."""
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return
    import torch

    from simgap.render.backend import render_device

    if not torch.cuda.is_available() or render_device() != "cuda":
        sys.exit("--device cuda: torch or the renderer finds no GPU; see 'simgap doctor'")


def peer_python(name, *requirements, base=sys.executable, from_source=()):
    """The Python of an environment that holds a peer; it is made from `base` on first use.
    Packages `from_source` have their C++ generated again, by the Cython in `requirements`."""
    folder = HERE / ".peers" / name
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        say(f"installing {', '.join(requirements)} in {folder}")
        run = partial(subprocess.run, stdout=sys.stderr, check=True)
        run([base, "-m", "venv", "--clear", folder])
        install = [python, "-m", "pip", "install", "-q"]
        run([*install, *requirements])
        for package in from_source:
            again = os.environ | {"CYTHON_FORCE_REGEN": "1"}
            run([*install, "--no-build-isolation", package], env=again)
        (folder / "ready").touch()
    return python


def timed(*command):
    """Run a whole process."""
    started = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}\n{output[-2000:]}")
    per_megabyte = 1e6 if sys.platform == "darwin" else 1e3
    return Timed(time.perf_counter() - started, usage.ru_maxrss / per_megabyte, output)


def finish(result, as_json):
    result["machine"] = f"{platform.machine()}, {os.cpu_count()} cores"
    print(json.dumps(result, indent=None if as_json else 2))
