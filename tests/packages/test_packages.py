"""What tools/package built: installed, used and removed, with the checkout out of reach."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import nbformat
import pytest

from support import SOURCE, Workspace, needs, places
from support.notebooks import code_outputs, nbconvert, read_notebook, write_notebook

pytestmark = [pytest.mark.needs("bwrap", "git"), pytest.mark.r, pytest.mark.timeout(1500)]
VERSION = re.search(r"AC_INIT\(\[cellgate\], \[(.*?)\]", (SOURCE / "configure.ac").read_text())[1]
IS_ROOT = os.geteuid() == 0
SLOW = 900


class Person(Workspace):
    """Someone without root, whose system has neither the checkout nor the tools that built it."""

    def __init__(self):
        super().__init__(user="nobody" if IS_ROOT else None)
        self.env["PATH"] = "/usr/bin:/bin"
        self.env["PIP_CONFIG_FILE"] = os.devnull
        self.system = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", SOURCE, "--tmpfs", places.CACHE]

    def execute(self, *argv, cwd=".", **options):
        entry = [*self.system, "--die-with-parent", "--chdir", self.path / cwd]
        account, self.credentials = self.credentials, {}
        if account:
            entry += ["setpriv", "--clear-groups", "--reuid={user}".format(**account)]
            entry += ["--regid={group}".format(**account)]
        try:
            return super().execute(*entry, *argv, **options)
        finally:
            self.credentials = account

    def download(self, pattern):
        found = list(SOURCE.glob(f"build/packages/{pattern}"))
        assert len(found) == 1, f"tools/package builds {pattern}"
        return Path(shutil.copy(found[0], self.outside))

    def use(self, prefix):
        """The environment is not activated, so only its own files can lead to it."""
        self.python, self.program = str(prefix / "bin/python3"), str(prefix / "bin/cellgate")

    def make_venv(self, base=places.SYSTEM_PYTHON):
        """The base's libraries stand in for those that pip would download."""
        prefix = self.home / "an env"
        self.execute(base, "-m", "venv", "--system-site-packages", "--without-pip", prefix)
        self.use(prefix)
        return prefix

    def pip(self, *arguments, **options):
        return self.execute(self.python, "-m", "pip", *arguments, timeout=SLOW, **options)


@pytest.fixture
def person():
    with Person() as made:
        yield made


def files_in(folder):
    return {path for path in folder.rglob("*") if not path.is_dir()}


def assert_gone(prefix, before):
    """Python's bytecode for other packages is not ours."""
    new = {path for path in files_in(prefix) - before if path.suffix != ".pyc"}
    assert (new, list(prefix.rglob("*cellgate*"))) == (set(), [])


def printed(path):
    return ["".join(output.get("text", "") for output in cell) for cell in code_outputs(path)]


def run_the_demo_and_undo(person):
    """Its last cell overwrites the data."""
    example = SOURCE / "docs/examples/rainfall"
    notebook = read_notebook(example / "rainfall.ipynb")
    notebook.cells[-1].source += "\nvalid = None"
    added = ["%cellgate undo", "import sys; print(sys.executable, type(valid).__name__)"]
    notebook.cells += map(nbformat.v4.new_code_cell, added)
    person.write("rainfall.ipynb", nbformat.writes(notebook))
    person.write("gauges.csv", (example / "gauges.csv").read_bytes())
    nbconvert(person, "rainfall.ipynb")

    outputs = [output for cell in code_outputs(person / "rainfall.ipynb") for output in cell]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert printed(person / "rainfall.ipynb")[-1] == f"{person.python} DataFrame\n"
    assert (person / "gauges.csv").read_bytes() == (example / "gauges.csv").read_bytes()
    log = person.json("log")
    assert {(cell["state"], cell["evidence"]) for cell in log} == {("completed", "complete")}
    assert {"rainfall.png", "gauges.csv"} <= {p for cell in log for p in cell["files_written"]}
    assert "gauges.csv" in person.cli("why", "rainfall.png").stdout
    assert person.cli("--version").stdout.split() == ["cellgate", VERSION]


def read_spec(person, name):
    code = f"from jupyter_client.kernelspec import *; print(get_kernel_spec({name!r}).to_json())"
    return json.loads(person.execute(person.python, "-c", code).stdout)


def use_the_rest(person, prefix):
    manifest = person.execute("cat", prefix / "share/jupyter/labextensions/cellgate/package.json")
    entry = json.loads(manifest.stdout)["jupyterlab"]["_build"]["load"]
    person.execute("test", "-s", prefix / "share/jupyter/labextensions/cellgate" / entry)

    cell = "writeLines('a', 'r.txt'); cat(6 * 7)"
    write_notebook(person, "r.ipynb", cell, kernel="cellgate-r", language="R")
    nbconvert(person, "r.ipynb")
    assert printed(person / "r.ipynb") == ["42"]
    assert person.json("log")[-1]["files_written"] == ["r.txt"]

    person.write("gauges.csv", "edited\n")
    assert "+edited" in person.cli("diff", "gauges.csv", status=None).stdout

    person.cli("install", "--agent", "--python", person.python)
    cell = "import os; open('in.txt', 'w').close(); print(os.access(os.environ['HOME'], os.W_OK))"
    write_notebook(person, "agent.ipynb", cell, kernel="cellgate-agent")
    nbconvert(person, "agent.ipynb")
    assert printed(person / "agent.ipynb")[0].startswith("False\n")
    assert person.json("log")[-1]["files_written"] == ["in.txt"]

    packaged = read_spec(person, "cellgate-python")["metadata"]
    written = read_spec(person, "cellgate-agent")["metadata"]
    assert {"interpreter": None, **packaged}.keys() == written.keys()
    assert packaged["cellgate"] == written["cellgate"]
    doctor = person.json("doctor", "--python", person.python)
    assert [line for line in doctor if line["status"] == "problem"] == []
    person.cli("uninstall")


def commit_the_release(person):
    """A repository of what git has of the release, so that uncommitted work is tested too."""
    with tarfile.open(person.download("*.tar.gz")) as release:
        release.extractall(person.outside, filter="data")
    folder = person.outside / f"cellgate-{VERSION}"
    shutil.copy(SOURCE / ".gitignore", folder)
    (folder / "PKG-INFO").unlink()
    person.hand_over(person.outside)
    person.execute("git", "init", "-q", cwd=folder)
    person.execute("git", "add", ".", cwd=folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    person.execute("git", *author, "commit", "-qm", "Release", cwd=folder)
    return f"git+{folder.as_uri()}"


def test_pip_builds_a_wheel_from_git(person):
    """Without Node.js, and so without the extension."""
    prefix = person.make_venv()
    before = files_in(prefix)
    person.write("../outside/bin/node", "#!/bin/sh\nexit 127\n").chmod(0o755)
    building = {"PATH": f"{person.outside}/bin:{person.env['PATH']}", "CFLAGS": "-O0"}
    person.pip("install", "--no-index", commit_the_release(person), env=building)
    shutil.rmtree(person.outside)
    run_the_demo_and_undo(person)
    person.pip("uninstall", "--yes", "cellgate")
    assert_gone(prefix, before)


def test_the_wheel(person):
    prefix = person.make_venv()
    before = files_in(prefix)
    person.pip("install", "--no-index", person.download(f"cellgate-{VERSION}-*manylinux_2_28*.whl"))
    person.write("cellgate.py", "raise SystemExit('a file beside the notebook ran')")
    run_the_demo_and_undo(person)
    use_the_rest(person, prefix)
    said = person.execute(person.python, "-m", "cellgate", "install", cwd=person.outside).stdout
    assert f"Python cells run in {person.python}" in said
    person.pip("uninstall", "--yes", "cellgate", cwd=person.outside)
    assert_gone(prefix, before)


def test_the_wheel_on_glibc_2_28(person):
    """The system is that glibc, the three libraries that manylinux promises, and a Python."""
    sysroot = next(needs.conda_prefix("glibc228").glob("*/sysroot"))
    base = needs.conda_prefix("current")
    # This Python is in the tester's home.
    subprocess.run(["chown", "-R", str(os.geteuid()), person.root], check=True)
    person.credentials = {}
    person.system = [shutil.which("bwrap"), "--dev", "/dev", "--proc", "/proc", "--dir", "/tmp"]
    person.system += ["--ro-bind", sysroot / "lib64", "/lib64", "--ro-bind", base, base]
    person.system += ["--bind", person.root, person.root]
    for name in ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"):
        person.system += ["--ro-bind", base / "lib" / name, f"/usr/lib64/{name}"]
    person.make_venv(base / "bin/python")
    asked = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert person.execute(person.python, "-c", asked).stdout == "glibc 2.28\n"
    person.pip("install", "--no-index", person.download("*.whl"))
    # There is no shell here for the command's first line.
    person.program = next(person.home.glob("*/lib/python3*/site-packages/cellgate/bin/cellgate"))
    run_the_demo_and_undo(person)


def test_the_wheel_has_the_licences_and_seeks_no_library_outside(person):
    with zipfile.ZipFile(person.download("*.whl")) as wheel:
        wheel.extractall(person.path)
    licences = person / f"cellgate-{VERSION}.dist-info/licenses"
    listed = (licences / "BUNDLED").read_text().splitlines()[2:]
    bundled = list(person.path.glob("cellgate/lib/cellgate/bundled/*"))
    assert len(listed) == len(bundled) >= 8
    assert {line.split()[0] for line in listed} - {"libsqlite"} == {
        path.parent.name for path in licences.glob("*/*")
    }
    own = [person / "cellgate/bin/cellgate", *person.path.glob("cellgate/lib/cellgate/cellgate*")]
    headers = subprocess.check_output(["objdump", "-p", *own, *bundled], text=True)
    folders = ":".join(re.findall(r"R(?:UN)?PATH +(.+)", headers)).split(":")
    assert all(folder.startswith("$ORIGIN") for folder in folders), folders


def test_pip_names_the_system_packages_that_building_a_wheel_lacks(person):
    person.make_venv()
    release = person.download("*.tar.gz")
    for program in ("make", "pkg-config"):
        person.system += ["--ro-bind", release, Path("/usr/bin", program).resolve()]
    said = person.pip("install", "--no-index", release, status=1).stderr
    assert "needs these system packages: make pkg-config" in said
    del person.system[-6:]
    said = person.pip(
        "install", "--no-index", release, status=1, env={"PKG_CONFIG_LIBDIR": "/none"}
    )
    assert re.search(r"apt install libzmq3-dev .* libzip-dev", said.stderr)
    assert "dnf install zeromq-devel" in said.stderr


def unlist(micromamba, prefix):
    """Takes it off the tester's list of environments, which is quick once it has no packages."""
    for record in prefix.glob("conda-meta/*.json"):
        record.unlink()
    subprocess.run([micromamba, "env", "remove", "-qy", "-p", prefix], check=True)


def test_the_conda_package(person, request):
    """The tester, who has the downloads already, solves and installs what the package asks for."""
    micromamba = shutil.which("micromamba")
    prefix = person.home / "env"
    package = person.download(f"cellgate-{VERSION}-*.conda")
    create = [micromamba, "create", "-qy", "--no-pyc", "-p", prefix, "--override-channels"]
    create += ["-c", SOURCE / "build/packaging/channel", "-c", "conda-forge"]
    python = "python={}.{}".format(*sys.version_info)
    create += ["cellgate", python, "nbconvert-core", "pandas", "matplotlib-base"]
    subprocess.run(create, check=True)
    request.addfinalizer(lambda: unlist(micromamba, prefix))
    subprocess.run([micromamba, "remove", "-qyf", "-p", prefix, "cellgate"], check=True)
    if IS_ROOT:
        # The files are hard links into the tester's downloads, and must keep their owner.
        mine = ["find", prefix, "(", "-type", "d", "-o", "-path", "*/conda-meta/*", ")"]
        subprocess.run([*mine, "-exec", "chown", "nobody", "{}", "+"], check=True)
    before = files_in(prefix)

    own = shutil.copy(micromamba, person.outside)
    person.execute(own, "install", "-y", "--offline", "-p", prefix, package)
    person.use(prefix)
    run_the_demo_and_undo(person)
    use_the_rest(person, prefix)
    person.execute(own, "remove", "-yf", "-p", prefix, "cellgate")
    assert_gone(prefix, before)


OVERLAY = """
mount -t tmpfs none "$1"
for name in usr etc var; do
    mkdir "$1/$name" "$1/$name.work"
    mount -t overlay none -o "lowerdir=/$name,upperdir=$1/$name,workdir=$1/$name.work" "/$name"
done
echo ready
read -r _
"""


def test_the_debian_package(person):
    """dpkg writes to an overlay in memory, which only this test's processes see."""
    needs.require(IS_ROOT, "root, to mount an overlay")
    package = person.download(f"cellgate_{VERSION}_*.deb")
    changes = person.root / "changes"
    changes.mkdir()
    holding = ["unshare", "--mount", "--propagation=private", "sh", "-ec", OVERLAY, "-", changes]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        inside = ["nsenter", "--mount", f"--target={holder.pid}"]
        person.system[:0] = inside
        subprocess.run([*inside, "dpkg", "--no-triggers", "--install", package], check=True)
        person.use(Path("/usr"))
        run_the_demo_and_undo(person)
        use_the_rest(person, Path("/usr"))
        # Root could leave bytecode in /usr.
        as_root = ["env", f"HOME={changes}", "cellgate", "install", "--language", "python"]
        subprocess.run([*inside, *as_root], check=True, env={"PATH": "/usr/bin"})
        subprocess.run([*inside, "dpkg", "--no-triggers", "--purge", "cellgate"], check=True)
        left = ["find", changes / "usr", changes / "etc", "-name", "*cellgate*", "!", "-type", "c"]
        assert subprocess.check_output([*inside, *left], text=True) == ""
