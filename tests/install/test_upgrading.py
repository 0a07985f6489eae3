"""A kernel whose installation changes under it, and what release 0.1.0 left behind."""

import contextlib
import json
import os
import re
import shutil
import sqlite3

import pytest

from support import PROGRAM, Workspace, places

pytestmark = pytest.mark.debian

RUNNERS = places.SOURCE / "src/runners"


def edit_ledger(workspace, script):
    with contextlib.closing(
        sqlite3.connect(workspace / ".cellgate/ledger.db", timeout=60)
    ) as ledger:
        ledger.executescript(script)


def reinstall(prefix):
    program = prefix / "bin/cellgate"
    os.utime(shutil.copy(program, prefix / "bin/new"), (1, 1))
    os.replace(prefix / "bin/new", program)


@pytest.mark.parametrize(("change", "word"), [(reinstall, "upgraded"), (shutil.rmtree, "removed")])
def test_a_running_kernel_tells_of_a_change(installed_program, tmp_path, bare_python, change, word):
    prefix = shutil.copytree(installed_program.parents[1], tmp_path / "prefix")
    with Workspace(program=prefix / "bin/cellgate", python=bare_python) as workspace:
        kernel = workspace.start()
        assert kernel.run("import os; kept = 42").ok().stderr == ""
        kernel.run("%cellgate variables").ok()
        change(prefix)
        told = kernel.run("kept").ok()
        assert told.value == "42" and word in told.stderr and "restart the kernel" in told.stderr
        assert kernel.run("kept").ok().stderr == ""

        for name, start in (("a", "os.system"), ("b", "__import__('subprocess').getoutput")):
            child = kernel.run(f"{start}('echo > {name}')").ok().record
            assert child["files_written"] == [name]
            assert child["evidence"] == ("complete" if prefix.exists() else "partial")

        assert kernel.run("os.abort()").state == "worker_died"
        refused = kernel.run("1")
        assert refused.state == "runtime_unavailable" and word in refused.error["evalue"]

        shutil.rmtree(prefix, ignore_errors=True)
        shutil.copytree(installed_program.parents[1], prefix)
        kernel.restart()
        kernel.run("%cellgate recover kept").ok()
        assert kernel.run("kept").value == "42"


def test_a_tracer_never_takes_the_place_of_one_with_another_format():
    protocol = (places.SOURCE / "src/trace/protocol.h").read_text()
    name = "cellgate_trace{}.so".format(*re.findall(r"TRACE_FORMAT = (\d+)", protocol))
    assert f'TRACE_LIBRARY "{name}"' in protocol and (PROGRAM.parent / ".libs" / name).exists()


def test_the_python_runner_refuses_a_kernel_of_the_first_release(workspace):
    python = [workspace.python, RUNNERS / "python/boot.py", "native.so", "cache", "", "person"]
    assert "Restart the kernel" in workspace.execute(*python, status=1).stderr


@pytest.mark.r
def test_so_does_that_of_r(workspace):
    env = {"R_TESTS": RUNNERS / "r/start.R", "_CELLGATE_R_LIBRARY": "cellgate_r.so"}
    refused = workspace.execute("R", "--no-echo", "-e", "1", env=env, status=1)
    assert "Restart the kernel" in refused.stderr


def test_commands_answer_a_kernel_of_another_version_and_give_it_no_orders(workspace, bare_python):
    kernel = workspace.start(python=bare_python)
    kernel.run("kept = 42").ok()
    edit_ledger(workspace, "UPDATE sessions SET program = '0.1.0'")
    log = kernel.run("%cellgate log --json").ok()
    assert json.loads(log.stdout)["code"] == "kept = 42"
    assert "cellgate 0.1.0" in log.stderr and "Restart the kernel" in log.stderr
    undone = kernel.run("%cellgate undo")
    assert undone.status == "error" and "Restart the kernel" in undone.stderr
    assert kernel.run("kept").value == "42"


@pytest.mark.parametrize("language", ["python", pytest.param("r", marks=pytest.mark.r)])
def test_a_kernelspec_of_the_first_release(workspace, language):
    argv = [PROGRAM, "kernel", "-f", "{connection_file}", "--language", language]
    argv += ["--python", workspace.python]
    spec = {
        "argv": list(map(str, argv)),
        "display_name": "Old (cellgate)",
        "language": language,
        "interrupt_mode": "message",
        "metadata": {"cellgate": {"version": "0.1.0"}, "debugger": False},
    }
    folder = workspace.home / f".local/share/jupyter/kernels/cellgate-{language}"
    folder.mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec))
    assert workspace.start(argv=argv).run("6 * 7").ok().value.endswith("42")
    workspace.cli("uninstall", "--user")
    assert not folder.exists()
