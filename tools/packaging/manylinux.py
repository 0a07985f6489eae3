"""Puts a wheel's libraries inside it, with their licences: manylinux.py WHEEL OUTPUT_FOLDER

It runs in the conda environment that the wheel was built against.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from backend import pack

# The sandbox knows this folder by name.
BUNDLED = "lib/cellgate/bundled"
GPL = "/usr/share/common-licenses/GPL-3"


def forget_build_paths(package: Path) -> None:
    """conda's compiler adds its own folder, which auditwheel takes only from what it changes."""
    for path in package.glob("lib/cellgate/cellgate*"):
        if b"$ORIGIN" not in subprocess.check_output(["patchelf", "--print-rpath", path]):
            subprocess.run(["patchelf", "--remove-rpath", path], check=True)


def owner_of(library: Path, records: list[dict[str, Any]]) -> dict[str, Any]:
    original = "lib/" + re.sub(r"-[0-9a-f]{8}\.so", ".so", library.name)
    for record in records:
        if original in record["files"]:
            return record
    sys.exit(f"{library.name} is not from {sys.prefix}, so its licence is not known.")


def add_licences(package: Path, licences: Path) -> None:
    records = [json.loads(path.read_text()) for path in Path(sys.prefix).glob("conda-meta/*.json")]
    lines = [f"The libraries in cellgate/{BUNDLED} are conda-forge's builds of:\n"]
    for library in sorted((package / BUNDLED).iterdir()):
        record = owner_of(library, records)
        info = Path(record["extracted_package_dir"], "info")
        home = json.loads((info / "about.json").read_text()).get("home", "")
        lines.append("{name} {version} ({build}), {license}: ".format(**record) + home)
        # SQLite is in the public domain, and has no text to pass on.
        if record["name"] != "libsqlite":
            shutil.copytree(info / "licenses", licences / record["name"])
        # The lesser licence is a supplement to the general one.
        if record["license"].startswith("LGPL-3"):
            shutil.copyfile(GPL, licences / record["name"] / "COPYING")
    (licences / "BUNDLED").write_text("\n".join(lines) + "\n")


def main(wheel: Path, output: Path) -> None:
    platform = "manylinux_2_28_" + wheel.stem.partition("-linux_")[2]
    with tempfile.TemporaryDirectory() as folder:
        repair = ["auditwheel", "repair", "--plat", platform, "--only-plat", "-z", "0"]
        subprocess.run([*repair, "-L", f"/{BUNDLED}", "-w", folder, wheel], check=True)
        [repaired] = Path(folder).glob("*.whl")
        subprocess.run(["wheel", "unpack", "-d", folder, repaired], check=True)
        [info] = Path(folder).glob("*/*.dist-info")
        forget_build_paths(info.parent / "cellgate")
        add_licences(info.parent / "cellgate", info / "licenses")
        pack(info.parent, output / repaired.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
