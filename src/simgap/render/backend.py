"""Starting Mitsuba on CUDA or the CPU, and explaining it when that fails.

A missing or unsuitable libLLVM can abort the process, so each variant is tried in a child first.
"""

import os
import platform
import subprocess
import sys
from ctypes.util import find_library
from functools import cache
from pathlib import Path

from simgap.core.errors import SimgapError

VARIANTS = {"cuda": "cuda_ad_rgb", "cpu": "llvm_ad_rgb"}
_PROBE = """
import sys, mitsuba as mi
mi.set_variant(sys.argv[1])
scene = mi.load_dict({"type": "scene", "wall": {"type": "rectangle"}})
assert scene.ray_test(mi.Ray3f(mi.Point3f(0, 0, [1, 2]), mi.Vector3f(0, 0, -1)))[0]
"""


def llvm_install_line() -> str:
    if sys.platform == "darwin":
        return "brew install llvm"
    if sys.platform == "win32":
        return "winget install LLVM.LLVM"
    release = platform.freedesktop_os_release() if Path("/etc/os-release").exists() else {}
    family = f"{release.get('ID')} {release.get('ID_LIKE')}"
    for name, line in (
        ("debian", "sudo apt-get install libllvm19"),
        ("fedora", "sudo dnf install llvm-libs"),
        ("arch", "sudo pacman -S llvm-libs"),
    ):
        if name in family:
            return line
    return "conda install -c conda-forge libllvm20"


def _prefer_own_llvm() -> None:
    """Dr.Jit looks in the system's folders and Homebrew's, and on Windows only along PATH. conda,
    `make` and LLVM's Windows installer put the library elsewhere."""
    prefix = Path(sys.prefix)
    for folder, pattern in (
        (prefix / "llvm" / "lib", "libLLVM*[0-9].*"),
        (prefix / "lib", "libLLVM*[0-9].*"),
        (prefix / "Library" / "bin", "LLVM-C.dll"),
        (Path(os.environ.get("PROGRAMFILES", prefix), "LLVM", "bin"), "LLVM-C.dll"),
    ):
        for library in sorted(folder.glob(pattern), reverse=True):  # the newest first
            os.environ.setdefault("DRJIT_LIBLLVM_PATH", str(library))


@cache
def works(device: str) -> bool:
    _prefer_own_llvm()
    if device == "cuda" and not (find_library("cuda") or find_library("nvcuda")):
        return False
    probe = [sys.executable, "-P", "-c", _PROBE, VARIANTS[device]]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0


def render_device() -> str:
    for device in VARIANTS:
        if works(device):
            return device
    raise SimgapError(
        "the renderer cannot start, as it finds no libLLVM of version 18 or more; install it with "
        f"'{llvm_install_line()}', or set DRJIT_LIBLLVM_PATH to the library"
    )


def start() -> None:
    """Choose Mitsuba's variant for this thread."""
    variant = VARIANTS[render_device()]
    import mitsuba

    mitsuba.set_variant(variant)
