"""When a runner dies the cell says why, and the kernel goes on."""

import os
import signal
from pathlib import Path

import pytest

from support.processes import wait_until_gone


@pytest.mark.parametrize(
    ("ending", "says"),
    [
        ("ctypes.string_at(0)", "SIGSEGV"),
        ("os.abort()", "SIGABRT"),
        ("os.kill(os.getpid(), 9)", "SIGKILL"),
        ("os._exit(7)", "exited with status 7"),
    ],
)
def test_a_death_is_explained(shared_kernel, ending, says):
    before = shared_kernel.run("import ctypes, os; kept = 1").record
    result = shared_kernel.run(f"print('so far', end='')\n{ending}")
    assert (result.state, result.status, result.stdout) == ("worker_died", "error", "so far")
    assert result.record["error"]["code"] == "kernel_execution_failed"
    assert result.error["evalue"] == result.reply["evalue"]
    for phrase in (says, "peak memory", "variables are gone", "%cellgate recover"):
        assert phrase in result.reply["evalue"]
    after = shared_kernel.run("kept")
    assert after.reply["ename"] == "NameError"
    assert after.reply["execution_count"] == result.reply["execution_count"] + 1
    assert (
        after.record["generation_id"] != before["generation_id"] == result.record["generation_id"]
    )


def test_a_childs_peak_memory_belongs_to_its_own_cell(kernel):
    child = "[sys.executable, '-S', '-c', 'b\"x\" * (200 << 20)']"
    heavy = kernel.run(f"import os, subprocess, sys; subprocess.run({child})").ok().record
    light = kernel.run("subprocess.run('true')").ok().record
    dying = kernel.run("os._exit(1)").record
    assert heavy["peak_rss_kb"] > 200 << 10 > max(light["peak_rss_kb"], dying["peak_rss_kb"])
    assert dying["peak_rss_kb"] > 0


@pytest.mark.needs("bwrap")
def test_a_sandboxed_runners_peak_is_not_the_sandboxs(workspace):
    kernel = workspace.start(agent=True)
    kernel.run("import os; held = b'x' * (100 << 20)").ok()
    result = kernel.run("os._exit(1)")
    assert result.record["peak_rss_kb"] > 100 << 10
    assert "peak memory was at least" in result.reply["evalue"]


def test_a_crash_names_its_line(shared_kernel):
    result = shared_kernel.run("\n\nimport ctypes\nctypes.string_at(0)  # here")
    assert result.record["error"]["line"] == 4
    assert "4 ctypes.string_at(0)  # here" in result.reply["evalue"]


def test_a_death_while_idle_is_told_by_the_next_cell_that_is_seen(kernel):
    runner = int(kernel.run("import os; os.getpid()").value)
    os.kill(runner, signal.SIGKILL)
    wait_until_gone(runner, reaped=True)
    assert kernel.run("pass", store_history=False).stderr == ""
    result = kernel.run("1").ok()
    assert "SIGKILL" in result.stderr
    assert "variables are gone" in result.stderr
    assert kernel.run("1").stderr == ""


def test_a_death_in_a_hidden_request_is_told_by_the_next_cell_that_is_seen(shared_kernel):
    assert shared_kernel.run("import os; os._exit(7)", store_history=False).state == "worker_died"
    told = shared_kernel.run("1", store_history=False, cellgate={"origin": "agent"}).ok().stderr
    assert "exited with status 7" in told
    assert "Variables are gone" in told


@pytest.mark.parametrize(
    ("language", "pid", "write"),
    [
        ("python", "import os; print(os.getpid())", "open('log', 'a').write('once');"),
        pytest.param(
            "r",
            "cat(Sys.getpid())",
            "cat('once', file = 'log', append = TRUE)",
            marks=pytest.mark.r,
        ),
    ],
    ids=["python", "r"],
)
def test_a_cell_that_its_dying_runner_never_began_runs_on_the_next(workspace, language, pid, write):
    kernel = workspace.start(language=language)
    before = kernel.run(pid)
    os.kill(int(before.stdout), signal.SIGSTOP)
    request = kernel.submit(write)
    kernel.wait_for("execute_input", request)
    kernel.request("kernel_info_request", channel="control")
    os.kill(int(before.stdout), signal.SIGKILL)
    result = kernel.finish(request).ok()
    assert result.stderr.count("Since the last cell") == len(result.contents("execute_input")) == 1
    assert "SIGKILL" in result.stderr
    assert (workspace / "log").read_text() == "once"
    record = workspace.json("log")[-1]
    assert record["generation_id"] not in (None, before.record["generation_id"])
    assert (record["index"], record["evidence"]) == (2, "complete")
    assert (record["files_read"], record["files_written"]) == ([], ["log"])
    workspace.cli("check")


def test_a_dead_runners_children_go_with_it(shared_kernel):
    child = shared_kernel.run("import os, subprocess; subprocess.Popen(['sleep', '999']).pid").value
    assert shared_kernel.run("os._exit(0)").state == "worker_died"
    wait_until_gone(int(child))


def test_a_plain_sigkill_is_not_blamed_on_memory(shared_kernel):
    assert (
        "out-of-memory"
        not in shared_kernel.run("import os; os.kill(os.getpid(), 9)").reply["evalue"]
    )


def test_the_out_of_memory_killer_is_named_when_its_count_rose(workspace):
    """The control group's counter is a stand-in, mounted for this kernel alone."""
    groups = [line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines()]
    path = next(path for _, controller, path in groups if controller == "")
    counter = workspace.write(f"groups/{path}/memory.events", "oom 0\noom_kill 0\n")
    mount = ["unshare", "-rm", "sh", "-c", 'mount --bind groups /sys/fs/cgroup && exec "$@"', "-"]
    kernel = workspace.start(argv=[*mount, *workspace.kernel_argv()])
    strike = f"open({str(counter)!r}, 'w').write('oom 1\\noom_kill 1\\n')"
    result = kernel.run(f"import os; {strike}; os.kill(os.getpid(), 9)")
    assert "out-of-memory killer" in result.reply["evalue"]
