"""Arguments and terminal output. Each command is a thin call to the function of its name."""

import gc
import sys

from simgap.core.errors import SimgapError, describe


def main() -> None:
    gc.set_threshold(20_000)  # searching torch's many objects for cycles slows its import
    from simgap.cli.commands import app
    from simgap.cli.output import printable

    try:
        app(prog_name="simgap")
    except (SimgapError, OSError) as error:
        print(f"error: {printable(describe(error))}", file=sys.stderr)
        sys.exit(2)
