"""How a kernel with linger loses its client, who may reach it then, and how it ends."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from support import TIMEOUT
from support.lingering import descendants, vanish, wait_for_state
from support.processes import wait_until_gone

FAMILY = "import os, subprocess\nos.getppid(), os.getpid(), subprocess.Popen(['sleep', '999']).pid"
# As VS Code starts a kernel, this sets no JPY_PARENT_PID.
CLIENT = "import subprocess, sys; print(subprocess.Popen(sys.argv[1:]).pid, flush=True); input()"


def start(workspace, **options):
    """A kernel with a child, its session, and the ids of its gateway, runner and that child."""
    kernel = workspace.start(**{"linger": 600, **options})
    result = kernel.run(FAMILY).ok()
    return kernel, result.record["session_id"], eval(result.value)


def cards(workspace):
    return workspace.home / ".local/state/cellgate/kernels"


def test_without_linger_there_is_no_tether_and_no_trace(workspace):
    kernel, _, family = start(workspace, linger=0)
    assert family[0] == kernel.pid
    assert not cards(workspace).exists()
    assert workspace.json("kernels") == []
    assert "No kernel" in workspace.cli("stop", "--all").stdout


def test_shutdown_ends_it_all_even_if_the_tether_is_killed_meanwhile(workspace):
    kernel, _, family = start(workspace)
    assert list(descendants(kernel.pid)) == []
    assert kernel.shutdown() == 0
    wait_until_gone(*family)
    assert list(cards(workspace).iterdir()) == []

    kernel, session, family = start(workspace)
    kernel.wait_for_text("go", kernel.submit("print('go'); sum(range(10**12))"))
    kernel.request("shutdown_request", {"restart": False}, channel="control")
    vanish(kernel)
    wait_until_gone(*family)
    assert workspace.json("log")[-1]["state"] == "cancelled"
    assert {line["state"] for line in workspace.json("sessions")} == {"ended"}


def test_a_killed_client_leaves_its_queue_to_finish(workspace):
    kernel = workspace.start()
    kernel.shutdown()
    argv = [workspace.program, "kernel", "-f", kernel.manager.connection_file, "--set=linger=600"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-c", CLIENT, *argv], cwd=workspace.path, env=workspace.env, **pipes
    ) as client:
        tether = int(client.stdout.readline())
        ended, kernel.process = kernel.process, client
        kernel.handshake()
        session = kernel.run("import os, time").record["session_id"]
        running = kernel.submit("print('go')\nwhile not os.path.exists('a'): time.sleep(0.01)")
        for number in range(3):
            kernel.submit(f"open('made{number}', 'w').close()")
        kernel.wait_for_text("go", running)
        client.kill()
        # Nothing that lingers holds the client's pipes open.
        client.communicate(timeout=TIMEOUT)
    kernel.process = ended
    wait_until_gone(tether)
    workspace.write("a", "")
    wait_for_state(workspace, session, "waiting")
    written = [cell["files_written"] for cell in workspace.json("log")]
    assert written == [[], [], ["made0"], ["made1"], ["made2"]]


def test_jupyter_restarts_on_the_same_ports_and_attaches_nothing_unasked(workspace):
    kernel, session, family = start(workspace, transport="tcp")
    shutil.rmtree(cards(workspace))
    vanish(kernel)
    kernel.restart()
    fresh = kernel.run("os")
    assert fresh.error["ename"] == "NameError" and session[:8] in fresh.stderr
    kernel.run("%cellgate attach").ok()
    assert kernel.run("os.getpid()").value == str(family[1])


def test_the_time_limit_ends_a_running_cell_and_keeps_the_variables(workspace):
    kernel, session, family = start(workspace, linger=0.5)
    code = "import time\nepochs = [os.urandom(4).hex()]; print(f'{epochs} go'); time.sleep(999)"
    running = kernel.submit(code, stop_on_error=False)
    kernel.submit("open('never', 'w')")
    printed = kernel.wait_for_text("go", running)["content"]["text"]
    vanish(kernel, signal.SIGHUP)
    wait_until_gone(*family)
    assert workspace.json("kernels") == [] and not (workspace / "never").exists()
    assert workspace.json("log")[-1]["state"] == "interrupted"
    assert "its linger setting" in workspace.cli("show", "last").stdout
    assert workspace.json("sessions")[0]["state"] == "ended"

    new = workspace.start()
    assert "%cellgate recover" in new.run("%cellgate attach").stderr
    new.run("%cellgate recover epochs").ok()
    assert printed.startswith(new.run("epochs").value)


def test_the_time_limit_does_not_cut_an_attach_short(workspace):
    _, session, family = start(workspace, linger=0.001)
    new = workspace.start()
    new.run(f"%cellgate attach --force {session}").ok()
    assert new.run("os.getpid()").value == str(family[1])
    vanish(new)
    wait_until_gone(*family)


def test_kernels_lists_and_stop_ends(workspace):
    deep = {"XDG_STATE_HOME": workspace.home / ("deep" * 30)}
    workspace.env = workspace.environment(deep)
    named = {"JPY_SESSION_NAME": "a\x1b[2J.ipynb"}
    (idle, first, one), (busy, second, two) = start(workspace, env=named), start(workspace)
    kept, third, three = start(workspace)
    busy.wait_for_text("go", busy.submit("print('go'); import time; time.sleep(999)"))
    vanish(idle)
    vanish(busy)
    try:
        listed = wait_for_state(workspace, first, "waiting")
        assert (listed["pid"], listed["folder"]) == (one[0], str(workspace.path))
        assert listed["started"] < listed["left"] < listed["ends"]
        assert wait_for_state(workspace, third, "attached")["ends"] is None
        wait_for_state(workspace, second, "working")
        table = workspace.cli("kernels", cwd=workspace.outside).stdout
        assert [row.split()[0] for row in table.splitlines()[1:]] == [
            session[:8] for session in (first, second, third)
        ]
        assert "\x1b" not in table and "9 min" in table
        assert "attached (this one)" in str(kept.run("%cellgate kernels").outputs)

        workspace.cli("stop", status=2)
        assert "cellgate kernels" in workspace.cli("stop", first, "nothing", status=1).stderr
        assert workspace.json("stop", first[:8]) == [{"session_id": first}]
        assert [line["session_id"] for line in workspace.json("kernels")] == [second, third]
    finally:
        printed = workspace.cli("stop", "--all").stdout
    assert f"Stopped session {second[:8]}" in printed and f"{third[:8]} has a client" in printed
    wait_until_gone(*one, *two)
    workspace.cli("stop", third)
    assert kept.process.wait(TIMEOUT) == 0
    wait_until_gone(*three)
    workspace.cli("check")


def test_a_killed_gateway_is_reported_and_no_longer_listed(workspace):
    kernel, _, family = start(workspace)
    os.kill(family[0], signal.SIGKILL)
    assert kernel.process.wait(TIMEOUT) == 1
    assert "was killed" in kernel.log
    wait_until_gone(*family)
    assert workspace.json("kernels") == [] and list(cards(workspace).iterdir()) == []


def test_a_kernel_of_another_machine_is_named_and_left_alone(workspace):
    old, session, _ = start(workspace)
    vanish(old)
    wait_for_state(workspace, session, "waiting")
    path = cards(workspace) / f"{session}.json"
    card = json.loads(path.read_text())
    workspace.cli("stop", session)
    path.write_text(json.dumps({**card, "host": "login2"}))
    (cards(workspace) / "broken.json").write_text('{"session_id": ')

    assert "login2" in workspace.cli("kernels").stdout
    assert "runs on login2" in workspace.cli("stop", session, status=1).stderr
    new = workspace.start()
    assert "is still there on login2" in new.run("1").stderr
    assert "runs on login2" in new.run("%cellgate attach").stderr
    path.write_text(json.dumps({**card, "host": "login2", "ends": 1}))
    assert workspace.json("kernels") == []


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"python": "/no/such/python"}, "/no/such/python"),
        ({"env": {"XDG_STATE_HOME": "/dev/null"}}, "set XDG_STATE_HOME to another folder"),
    ],
)
def test_the_tether_says_why_the_kernel_did_not_start(workspace, options, says):
    kernel = workspace.start(linger=600, ready=False, **options)
    assert kernel.process.wait(TIMEOUT) == 1
    assert says in kernel.log and kernel.log.count("\n") == 1


def test_no_agent_and_no_sandbox_reaches_a_kernel(workspace):
    # Started first and with another state folder, so its sandbox does not hide the socket.
    boxed = workspace.start(sandbox="enforce", env={"XDG_STATE_HOME": workspace.home / "other"})
    boxed.run("import os, subprocess").ok()
    old, session, family = start(workspace)
    vanish(old)
    wait_for_state(workspace, session, "waiting")

    agent, person = workspace.start(agent=True), workspace.start()
    for command in "attach", f"attach --force {session}", "stop --all", "kernels":
        for result in (
            agent.run(f"%cellgate {command}"),
            person.run(f"%cellgate {command}", cellgate={"origin": "agent"}),
        ):
            assert "not allowed for an agent" in result.stderr
    assert agent.run("!cellgate stop --all").state == "safety_refused"
    state = workspace.env["XDG_STATE_HOME"]
    printed = boxed.run(f"!XDG_STATE_HOME={state} {workspace.program} stop {session}").stdout
    assert "no process in a sandbox" in printed
    assert wait_for_state(workspace, session, "waiting")["pid"] == family[0]


def test_a_person_attaches_to_an_agents_kernel_which_stays_confined(workspace):
    agent = workspace.start(agent=True, linger=600)
    session = agent.run("x = 1").record["session_id"]
    vanish(agent)
    wait_for_state(workspace, session, "waiting")

    person = workspace.start()
    assert person.run("1").stderr == ""
    exposed = workspace.start(ready=False, argv=["true"])
    in_view = workspace / "connection.json"
    shutil.copy(exposed.manager.connection_file, in_view)
    exposed.process = workspace.start(
        argv=[workspace.program, "kernel", "-f", in_view], ready=False
    ).process
    exposed.handshake()
    assert "could read this client's key" in exposed.run(f"%cellgate attach {session}").stderr
    assert exposed.shutdown() == 0

    person.run(f"%cellgate attach {session}").ok()
    result = person.run("x")
    assert (result.value, result.record["origin"]) == ("1", "agent")
    assert "not allowed for an agent" in person.run("%cellgate stop --all").stderr


@pytest.mark.debian
def test_only_the_same_user_reaches_a_kernel(unprivileged_workspace, workspace):
    theirs = unprivileged_workspace
    old = theirs.start(linger=600)
    session = old.run("x = 1").record["session_id"]
    vanish(old)
    wait_for_state(theirs, session, "waiting")
    assert cards(theirs).stat().st_mode & 0o777 == 0o700
    # Only root gets past the folder's mode, and is another user than the kernel's.
    if os.geteuid() == 0:
        shared = {"XDG_STATE_HOME": theirs.env["XDG_STATE_HOME"]}
        assert "only its own user" in workspace.cli("stop", session, env=shared, status=1).stderr
        other = workspace.start(env=shared)
        assert "only its own user" in other.run(f"%cellgate attach {session}").stderr
    new = theirs.start()
    new.run("%cellgate attach").ok()
    assert new.run("x").value == "1"
