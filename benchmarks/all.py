"""Every speed figure of docs/results.md, in one run."""

import argparse
import json
import sys

from harness import HERE, add_device_option, finish, say, timed

NAMES = (
    "render",
    "eval",
    "train",
    "crf",
    "commands",
    "memory",
    "scale",
    "recovery",
    "intervals",
    "causes",
)
ON_DEVICE = ("render", "train", "commands")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    add_device_option(parser)
    options = parser.parse_args()
    results = {}
    for name in NAMES:
        say(f"benchmarks/{name}.py")
        device = ("--device", options.device) if name in ON_DEVICE else ()
        done = timed(sys.executable, HERE / f"{name}.py", "--json", *device)
        results[name] = json.loads(done.output)
    finish(results, options.json)


if __name__ == "__main__":
    main()
