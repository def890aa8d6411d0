"""Where simgap keeps what it can make again, and the hashes that name it."""

import hashlib
import json
import os
from pathlib import Path

from platformdirs import user_cache_path

from simgap.core.errors import SimgapError

_DIGITS = 24


MARK = ".simgap"  # an empty file in each cached folder that has no other sign of being ours


def default_cache() -> Path:
    return Path(os.environ.get("SIMGAP_CACHE") or user_cache_path("simgap"))


def digest(*values: object) -> str:
    """A hash of values that JSON can hold. The order of keys counts, as it can in settings."""
    return bytes_digest(json.dumps(values).encode())


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGITS]


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
    except OSError as error:
        raise SimgapError(f"{path}: {error.strerror}; restore it or check the path") from None
