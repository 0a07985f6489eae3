"""cellgate install and uninstall, checked through Jupyter's own reading of the specs."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from jupyter_client.kernelspec import KernelSpecManager

from support import PROGRAM, SOURCE, needs
from support.workspace import AGENT_SETTINGS, spell


def user_kernels(workspace):
    return workspace.home / ".local/share/jupyter/kernels"


def specs(kernels):
    manager = KernelSpecManager(kernel_dirs=[str(kernels)], ensure_native_kernel=False)
    return {name: manager.get_kernel_spec(name) for name in manager.find_kernel_specs()}


def values_of(option, spec):
    return [value for word, value in zip(spec.argv, spec.argv[1:]) if word == option]


@pytest.fixture
def python_only(workspace):
    """A PATH with Python on it, and no R."""
    folder = workspace.outside / "bin"
    folder.mkdir()
    script = folder / "python3"
    script.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    script.chmod(0o755)
    return {"PATH": folder}


def test_the_python_spec_is_what_frontends_need(workspace, python_only):
    workspace.cli("install", env=python_only)
    installed = specs(user_kernels(workspace))
    assert list(installed) == ["cellgate-python"]
    spec = installed["cellgate-python"]
    assert spec.argv[:4] == [str(PROGRAM), "kernel", "-f", "{connection_file}"]
    # PATH gave a shim, and the spec is bound to the interpreter behind it.
    assert values_of("--python", spec) == [sys.executable]
    assert (spec.language, spec.interrupt_mode) == ("python", "message")
    written = json.loads(Path(spec.resource_dir, "kernel.json").read_text())
    assert written["kernel_protocol_version"] == workspace.start().info["protocol_version"]
    assert spec.metadata["interpreter"] == {"path": sys.executable}
    assert spec.metadata["supported_encryption"] == ["curve"]
    assert spec.metadata["debugger"] is True
    for size in (32, 64):
        image = Path(spec.resource_dir, f"logo-{size}x{size}.png").read_bytes()
        assert image[1:4] == b"PNG" and image[16:24] == size.to_bytes(4, "big") * 2
    assert Path(spec.resource_dir, "logo-svg.svg").read_text().startswith("<svg")


@pytest.mark.r
def test_r_gets_a_spec_where_it_is_found(workspace):
    assert [line["name"] for line in workspace.json("install")] == ["cellgate-python", "cellgate-r"]
    spec = specs(user_kernels(workspace))["cellgate-r"]
    assert (spec.language, values_of("--language", spec)) == ("R", ["r"])
    assert Path(*values_of("--python", spec)).samefile(sys.executable)
    assert spec.metadata["debugger"] is False


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_the_active_environment_beats_path(workspace, python_only, bare_python, variable):
    environment = Path(bare_python).parents[1]
    done = workspace.cli("install", env={**python_only, variable: environment})
    spec = specs(user_kernels(workspace))["cellgate-python"]
    assert values_of("--python", spec) == [bare_python]
    assert spec.metadata["debugger"] is False
    assert "pip install ipython" in done.stdout


def test_each_place(workspace, python_only):
    environment = workspace.outside / "an env"
    workspace.execute(sys.executable, "-m", "venv", "--without-pip", environment)
    places = {
        workspace / "p/share/jupyter": ["--prefix", "p"],
        workspace.home / "p/share/jupyter": ["--prefix=~/p"],
        environment / "share/jupyter": ["--sys-prefix", "--python", environment / "bin/python"],
        workspace / "data": ["--user"],
    }
    env = {**python_only, "JUPYTER_DATA_DIR": workspace / "data"}
    for folder, options in places.items():
        workspace.cli("install", *options, env=env)
        assert list(specs(folder / "kernels")) == ["cellgate-python"]
        workspace.cli("uninstall", *options, env=env)
        assert specs(folder / "kernels") == {}
    assert not user_kernels(workspace).exists()


def test_the_agent_spec_carries_its_defaults(workspace):
    workspace.cli("install", "--agent", "--set", "cell_timeout=60", "--set", "require=pandas")
    installed = specs(user_kernels(workspace))
    assert list(installed) == ["cellgate-agent"]
    wanted = {**AGENT_SETTINGS, "trace": True, "cell_timeout": 60, "require": "pandas"}
    assert sorted(values_of("--set", installed["cellgate-agent"])) == sorted(
        f"{key}={spell(value)}" for key, value in wanted.items()
    )
    assert installed["cellgate-agent"].metadata["debugger"] is False


@pytest.mark.parametrize("setting", ["origin=agent", "runner=ssh far python3 runner.py"])
def test_no_debugger_where_none_would_answer(workspace, setting):
    workspace.cli("install", "--name", "k", "--set", setting)
    spec = specs(user_kernels(workspace))["k"]
    assert values_of("--set", spec) == [setting]
    assert spec.metadata["debugger"] is False


def test_named_specs_differ_in_menus(workspace):
    workspace.cli("install", "--name", "One")
    workspace.cli("install", "--name", "two", "--display-name", 'Thesis "2"')
    shown = {name: spec.display_name for name, spec in specs(user_kernels(workspace)).items()}
    assert shown == {"one": "Python (cellgate): One", "two": 'Thesis "2"'}


def test_no_code_in_the_current_folder_is_run(workspace):
    for module in ("importlib", "linecache", "compileall", "sitecustomize", "IPython"):
        workspace.write(f"{module}.py", f"open({str(workspace / 'ran')!r}, 'w')")
    workspace.write(".Rprofile", f"file.create('{workspace / 'ran'}')")
    workspace.cli("install")
    assert not (workspace / "ran").exists()


def test_a_sandboxed_runner_finds_its_bytecode(unprivileged_workspace):
    user = unprivileged_workspace
    user.cli("install", "--agent")
    places = [user.home / ".cache/cellgate", Path(user.program).parents[1]]
    assert [path for place in places for path in place.glob("**/cellgate_runner/**/start.*.pyc")]


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        (["--user", "--prefix", "p"], 2, "only one"),
        (["--name", "../up"], 2, "../up"),
        (["--name", ".."], 2, "cannot name"),
        (["--name", ""], 2, "cannot name"),
        (["--language", "julia"], 2, "julia"),
        (["--set", "cell_timeot=1"], 2, "cell_timeout"),
        (["--set", "sandbox=maybe"], 2, "maybe"),
        (["--python", "/no/python"], 1, "/no/python"),
        (["--python", shutil.which("true")], 1, "does not work as an interpreter"),
        (["--language", "r"], 1, "r-base-core"),
        (["--prefix", "/dev/null/p"], 1, "/dev/null/p"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(workspace, python_only, arguments, status, named):
    assert named in workspace.cli("install", *arguments, status=status, env=python_only).stderr
    assert not user_kernels(workspace).exists()


def test_other_kernels_are_left_alone(workspace):
    theirs = user_kernels(workspace) / "python3/kernel.json"
    theirs.parent.mkdir(parents=True)
    text = json.dumps({"argv": ["python"], "display_name": "Theirs", "language": "python"})
    theirs.write_text(text)
    assert "another kernel" in workspace.cli("install", "--name", "python3", status=1).stderr
    workspace.cli("uninstall", "--name", "python3", status=1)

    for options in (["--agent"], ["--name", "a"], ["--name", "b"], ["--name", "b"]):
        workspace.cli("install", *options)
    assert [line["name"] for line in workspace.json("uninstall", "--agent")] == ["cellgate-agent"]
    assert [line["name"] for line in workspace.json("uninstall")] == ["a", "b"]
    assert [path.name for path in user_kernels(workspace).iterdir()] == ["python3"]
    assert theirs.read_text() == text


def test_the_extension_comes_with_the_first_kernel_and_goes_with_the_last(workspace, python_only):
    needs.extension()
    folder = user_kernels(workspace).parent / "labextensions/cellgate"
    workspace.cli("install", env=python_only)
    (folder / "static/older.js").touch()
    workspace.cli("install", "--agent", env=python_only)
    package = json.loads((folder / "package.json").read_text())
    assert (folder / package["jupyterlab"]["_build"]["load"]).exists()
    assert workspace.cli("--version").stdout.split() == [package["name"], package["version"]]
    assert not (folder / "static/older.js").exists()
    workspace.cli("uninstall", "--agent", env=python_only)
    assert folder.exists()
    workspace.cli("uninstall", env=python_only)
    assert not folder.exists()


def test_the_lock_file_names_no_registry():
    lock = json.loads((SOURCE / "src/labextension/package-lock.json").read_text())
    assert [name for name, package in lock["packages"].items() if "resolved" in package] == []
