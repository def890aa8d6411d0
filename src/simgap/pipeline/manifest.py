"""A list of a finished step's files, by which later damage to them shows."""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path

from simgap.core.files import write_json

FORMAT_VERSION = 1
MANIFEST = ".step.json"  # it was last touched when the step was last used


def write_manifest(folder: Path, label: str) -> None:
    files = {
        path.relative_to(folder).as_posix(): [stat.st_size, stat.st_mtime_ns, _checksum(path)]
        for path in folder.rglob("*")
        if path.is_file() and path.name != MANIFEST and (stat := path.stat())
    }
    write_json(
        folder / MANIFEST, {"format_version": FORMAT_VERSION, "label": label, "files": files}
    )


def is_intact(folder: Path, thorough: bool = False) -> bool:
    """A file is read only if its time has changed, or if `thorough`."""
    try:
        for name, (size, time, checksum) in json.loads((folder / MANIFEST).read_bytes())[
            "files"
        ].items():
            stat = (folder / name).stat()
            suspect = thorough or stat.st_mtime_ns != time
            if stat.st_size != size or (suspect and _checksum(folder / name) != checksum):
                return False
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return False
    if not thorough:
        with suppress(OSError):  # it may be another user's
            os.utime(folder / MANIFEST)
    return True


def _checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):
            value = zlib.crc32(block, value)
    return value
