"""cellgate doctor finds what is really wrong, and nothing else."""

import platform
import shutil
import sys

import pytest


def findings(workspace, *arguments, **options):
    lines = workspace.json("doctor", *arguments, **options)
    return {(line["check"], line["status"]): line for line in lines}


@pytest.mark.needs("bwrap")
def test_a_healthy_machine(workspace):
    workspace.cli("install", "--agent")
    found = findings(workspace)
    assert found["python", "ok"]["detail"].startswith(platform.python_version())
    assert found["kernelspec", "ok"]["detail"].endswith("cellgate-agent")
    assert ("tracer", "ok") in found
    posture = found["sandbox", "ok"]["posture"]
    assert posture["enforced"] and all(posture["checks"].values())
    assert "holds" in workspace.cli("doctor").stdout
    assert list(workspace.path.iterdir()) == []


def test_what_is_optional_is_only_a_note(workspace, bare_python):
    env = {"PATH": workspace.outside, "CELLGATE_PROJECT_NAME": "x"}
    found = findings(workspace, "--python", bare_python, env=env)
    noted = {check for check, status in found if status == "note"}
    assert noted >= {"python", "r", "kernelspec", "graphviz", "settings"}


def test_a_spec_whose_python_is_gone(workspace):
    environment = workspace.outside / "env"
    workspace.execute(sys.executable, "-m", "venv", "--without-pip", environment)
    workspace.cli("install", "--name", "old", "--python", environment / "bin/python")
    shutil.rmtree(environment)
    assert str(environment) in findings(workspace, status=1)["kernelspec", "problem"]["detail"]


def test_a_damaged_ledger_is_reported_and_left(workspace):
    database = workspace.write(".cellgate/ledger.db", b"not a database" * 100)
    assert ("ledger", "problem") in findings(workspace, status=1)
    assert database.read_bytes() == b"not a database" * 100


def test_a_sandbox_that_is_asked_for_must_hold(workspace):
    assert ("sandbox", "note") in findings(workspace, cwd=workspace.home)
    found = findings(workspace, "--set", "sandbox=enforce", cwd=workspace.home, status=1)
    assert "home" in found["sandbox", "problem"]["detail"]


def test_a_tracer_that_does_not_load(workspace, installed_program):
    prefix = shutil.copytree(installed_program.parents[1], workspace.outside / "moved prefix")
    workspace.program = prefix / "bin/cellgate"
    assert ("tracer", "ok") in findings(workspace)
    library = next(prefix.glob("lib*/cellgate/*trace?.so"))
    library.write_bytes(b"not a library")
    assert "does not load" in findings(workspace, status=1)["tracer", "problem"]["detail"]
    library.unlink()
    assert "missing" in findings(workspace, status=1)["tracer", "problem"]["detail"]
