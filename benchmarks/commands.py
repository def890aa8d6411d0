"""Each command as a process and as its Python function, at one size and at ten times that.

Every call starts from an empty cache. A function's time leaves out imports and compilation.
`run` and `tune` are timed whole, in docs/results.md.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from harness import SIMGAP, add_device_option, finish, say, timed, use_device

import simgap

SIZE = "320x240"


def jobs(folder, frames):
    """Each command's arguments and options; later ones read what earlier ones wrote."""
    data, other, model, found = (folder / n for n in ("render", "shifted", "train", "predict"))
    tracing = {"n": frames, "size": SIZE, "spp": 4}
    simgap.render("street-shifted", out=other, engine="lambert", seed=1, **tracing)
    yield "render", {"world": "street"}, {**tracing, "seed": 77}
    yield "check", {"data": data}, {}
    yield "convert", {"data": data}, {"to": "yolo"}
    yield "train", {"data": data}, {"set": f"steps={frames}"}
    yield "predict", {"model": model, "images": f"{other}@all"}, {}
    yield "eval", {"data": f"{other}@all"}, {"pred": found}
    yield "gap", {}, {"sim": data, "real": other, "model": model}
    yield "compare", {"sim": data, "real": other}, {}
    yield "select", {"images": other / "images"}, {"n": frames // 5}


def through_the_shell(name, arguments, options):
    flags = {f"-{key}" if key == "n" else f"--{key}": value for key, value in options.items()}
    words = [word for pair in flags.items() for word in pair]
    return timed(*SIMGAP, name, *arguments.values(), *words).seconds


def through_python(name, arguments, options):
    if setting := options.pop("set", None):
        options["steps"] = int(setting.partition("=")[2])
    started = time.perf_counter()
    getattr(simgap, name)(**arguments, **options)
    return time.perf_counter() - started


def measure(folder, frames, ways):
    seconds = {}
    for name, arguments, options in jobs(folder, frames):
        say(f"{name}, {frames} frames")
        for way, call in ways.items():
            os.environ["SIMGAP_CACHE"] = str(folder / f"cache-{name}-{way}")
            out = {} if name == "eval" else {"out": folder / (name + way * (name in seconds))}
            seconds.setdefault(name, {})[way] = round(call(name, arguments, options | out), 2)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=10)
    parser.add_argument("--json", action="store_true")
    add_device_option(parser)
    options = parser.parse_args()
    use_device(options.device)
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch, "warm-up"), 10, {"function": through_python})
        ways = {"command": through_the_shell, "function": through_python}
        counts = (options.frames, 10 * options.frames)
        result = {"seconds": {n: measure(Path(scratch, str(n)), n, ways) for n in counts}}
    finish(result, options.json)


if __name__ == "__main__":
    main()
