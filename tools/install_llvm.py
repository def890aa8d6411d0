"""Installs libLLVM if the renderer needs it: from the system's packages where that is allowed,
and else from conda-forge into this virtual environment."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

from simgap.render import backend


def renderer_works():
    backend.works.cache_clear()
    return any(map(backend.works, backend.VARIANTS))


def from_system():
    command = backend.llvm_install_line().removeprefix("sudo ").split()
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    if command[0] == "brew" and shutil.which("brew"):
        subprocess.run(command, check=False)
    elif is_root and command[0] in ("apt-get", "dnf", "pacman"):
        if command[0] == "apt-get":
            subprocess.run(["apt-get", "update", "-qq"], check=False)
        subprocess.run([*command, "--noconfirm" if command[0] == "pacman" else "-y"], check=False)


def from_conda_forge():
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "py-rattler"], check=True)
    import rattler

    async def install():
        system = rattler.VirtualPackage.detect()
        packages = await rattler.solve(["conda-forge"], ["libllvm20"], virtual_packages=system)
        await rattler.install(packages, Path(sys.prefix, "llvm"), show_progress=False)

    asyncio.run(install())


def main():
    for install in (from_system, from_conda_forge):
        if renderer_works():
            return
        print(f"installing libLLVM {install.__name__.replace('_', ' ')}", file=sys.stderr)
        install()
    if not renderer_works():
        sys.exit(f"libLLVM could not be installed; run '{backend.llvm_install_line()}'")


if __name__ == "__main__":
    main()
