"""Every speed figure of docs/results.md, in one run."""

import argparse
import json
import sys

from harness import HERE, finish, say, timed

NAMES = ("render", "eval", "train", "crf", "commands", "memory", "scale")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    options, results = parser.parse_args(), {}
    for name in NAMES:
        say(f"benchmarks/{name}.py")
        results[name] = json.loads(timed(sys.executable, HERE / f"{name}.py", "--json").output)
    finish(results, options.json)


if __name__ == "__main__":
    main()
