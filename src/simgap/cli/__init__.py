"""Arguments and terminal output. Each command is a thin call to the function of its name."""

import sys

from simgap.core.errors import SimgapError


def main() -> None:
    from simgap.cli.commands import app
    from simgap.cli.output import printable

    try:
        app(prog_name="simgap")
    except SimgapError as error:
        message = str(error)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        message = (
            f"{where}{error.strerror or error}; check the path, its permissions and the free space"
        )
    else:
        return
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(2)
