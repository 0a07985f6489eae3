"""What pip calls to build cellgate (PEP 517). It runs configure and make, and packs the result."""

from __future__ import annotations

import base64
import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

from finish import SOURCE, finish, version

IS_RELEASE = (SOURCE / "PKG-INFO").exists()
# Each program, with its package.
BUILD_TOOLS = {"make": "make", "pkg-config": "pkg-config", "diff": "diffutils"}
CLONE_TOOLS = {"autoreconf": "autoconf", "automake": "automake", "libtoolize": "libtool"}
# Jupyter puts its own interpreter for python3. With -m, a cellgate.py beside the notebook would
# run instead of the kernel, and outside any sandbox.
KERNEL_COMMAND = [
    "python3",
    "-c",
    "import sys; sys.path = [folder for folder in sys.path if folder]; import cellgate.__main__",
]


def run(folder: Path, *argv: str | Path) -> None:
    """A traceback would bury what the command said."""
    if subprocess.run(argv, cwd=folder).returncode != 0:
        sys.exit(f"cellgate was not built: {Path(argv[0]).name} failed, and says why above.")


def check_tools() -> None:
    if sys.platform != "linux":
        sys.exit("cellgate runs on Linux only.")
    tools = {**BUILD_TOOLS, **({} if IS_RELEASE else CLONE_TOOLS)}
    if not os.environ.get("CC"):
        tools["cc"] = "gcc"
    missing = sorted(package for program, package in tools.items() if not shutil.which(program))
    if missing:
        sys.exit(f"Building cellgate needs these system packages: {' '.join(missing)}")


def configure(build: Path) -> None:
    check_tools()
    if not (SOURCE / "configure").exists():
        run(SOURCE, "autoreconf", "--install")
    options = ["--quiet", "--prefix=/cellgate", "--libdir=/cellgate/lib"]
    options += ["--disable-dependency-tracking", *["--disable-maintainer-mode"] * IS_RELEASE]
    run(build, SOURCE / "configure", *options)


def lay_out(build: Path, root: Path, name: str, tag: str) -> None:
    package, info = root / "cellgate", root / f"{name}.dist-info"
    shared = root / f"{name}.data/data/share"
    finish(package, shared / "jupyter", KERNEL_COMMAND, python=None)
    for folder in ("man", "bash-completion"):
        (package / "share" / folder).rename(shared / folder)
    for module in SOURCE.glob("tools/packaging/module/*.py"):
        shutil.copyfile(module, package / module.name)
    (info / "licenses").mkdir(parents=True)
    shutil.copyfile(SOURCE / "COPYING", info / "licenses/COPYING")
    shutil.copyfile(build / "METADATA", info / "METADATA")
    (info / "entry_points.txt").write_text("[console_scripts]\ncellgate = cellgate:command\n")
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: cellgate\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )


def pack(root: Path, wheel: Path) -> None:
    record = f"{next(root.glob('*.dist-info')).name}/RECORD"
    lines = []
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(root.rglob("*"), key=lambda path: (".dist-info" in str(path), path)):
            name = str(path.relative_to(root))
            if path.is_file() and name != record:
                archive.write(path, name)
                digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest())
                lines.append(f"{name},sha256={digest.decode().rstrip('=')},{path.stat().st_size}\n")
        archive.writestr(record, "".join(lines) + f"{record},,\n")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # The runner's native part finds Python's functions as it loads, so any Python 3 will do.
    tag = "py3-none-" + sysconfig.get_platform().replace("-", "_")
    name = f"cellgate-{version()}"
    with tempfile.TemporaryDirectory() as folder:
        build, root = Path(folder), Path(folder, "root")
        configure(build)
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        run(build, "make", "--silent", jobs, "METADATA", "install-strip", f"DESTDIR={root}")
        lay_out(build, root, name, tag)
        pack(root, Path(wheel_directory, f"{name}-{tag}.whl"))
    return f"{name}-{tag}.whl"


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"cellgate-{version()}.tar.gz"
    with tempfile.TemporaryDirectory() as folder:
        configure(Path(folder))
        run(Path(folder), "make", "--silent", "dist")
        shutil.copyfile(Path(folder, name), Path(sdist_directory, name))
    return name
