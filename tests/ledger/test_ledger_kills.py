"""An answered cell survives any kill, and only the dead are abandoned."""

import contextlib
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from ledgers import cell_id, eventually, output_of, sql, states

pytestmark = pytest.mark.debian

BLOCK = "import time; print('waiting', flush=True); time.sleep(600)"
CELLS = [
    "x = {n}",
    "print('line {n}')",
    "print('{n} ' * 30000)",
    "open('file{n}', 'w').write('x')",
    "import subprocess; child = subprocess.Popen(['sleep', '600'])  # {n}",
    "raise ValueError({n})",
]


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(process / "cwd") == str(folder):
                found.append(process.name)
    return found


def run_until_killed(start, seed):
    """One kill in five lands in start-up. Returns the cells that were answered."""
    chance = random.Random(seed)
    early = seed % 5 == 0
    kernel = start(ready=not early)
    answered = [] if early else [kernel.run("pass")]
    killer = threading.Timer(chance.uniform(0, 0.04), kernel.process.kill)
    killer.start()
    requests = [
        kernel.submit(chance.choice(CELLS).format(n=n), stop_on_error=False) for n in range(60)
    ]
    killer.join()
    kernel.process.wait()
    replies = []
    while kernel.sockets["shell"].poll(5):
        replies.append(kernel.session.recv(kernel.sockets["shell"])[1])
    kernel.close()
    records = [r["metadata"]["cellgate"] for r in replies if r["msg_type"] == "execute_reply"]
    return [result.record for result in answered] + records, len(records) < len(requests)


def test_200_kills_lose_no_answered_cell_and_leave_no_process(workspace, start):
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda seed: run_until_killed(start, seed), range(200)))
    eventually(lambda: not processes_in(workspace.path))

    logged = {cell["cell_id"]: cell for cell in workspace.json("log", "--all")}
    answered = [record for records, _ in runs for record in records]
    assert len(answered) > 200 and sum(cut_short for _, cut_short in runs) > 100
    printed = dict(
        sql(
            workspace,
            "SELECT cell_id, sum(length(content)) FROM outputs JOIN cells ON cells.id = cell"
            " WHERE kind IN ('stdout', 'stderr') AND NOT background GROUP BY cell",
        )
    )
    for record in answered:
        assert record.items() <= logged[record["cell_id"]].items()
        assert printed.get(record["cell_id"], 0) == record["totals"]["stream_bytes"]
    assert {cell["state"] for cell in logged.values()} == {"completed", "failed", "abandoned"}
    assert {session["state"] for session in workspace.json("sessions")} == {"abandoned"}
    workspace.cli("check")


def test_16_kernels_create_and_share_one_ledger(workspace, start):
    kernels = [start(ready=False, on_record_failure="refuse") for _ in range(16)]
    for kernel in kernels:
        kernel.wait_until_ready()
    requests = [(k, k.submit(f"print({n})")) for n in range(30) for k in kernels]
    results = [kernel.finish(request).ok() for kernel, request in requests]
    assert {result.stderr for result in results} == {""}
    logged = workspace.json("log")
    assert sorted(cell["cell_id"] for cell in logged) == sorted(map(cell_id, results))
    assert [(s["state"], s["cells"]) for s in workspace.json("sessions")] == [("running", 30)] * 16
    assert output_of(workspace, results[-1]) == "29\n"
    workspace.cli("check")


def blocked(workspace, start):
    kernel = start()
    kernel.submit(BLOCK)
    eventually(lambda: workspace.cli("show", "1", "--raw", status=None).stdout == "waiting\n")
    return kernel


def test_a_killed_kernels_output_is_kept_and_no_milestone_is_invented(workspace, start):
    blocked(workspace, start).kill()
    [cell] = workspace.json("log")
    assert (cell["state"], cell["executed"]) == ("abandoned", True)
    assert cell["error"]["code"] == "attempt_abandoned"
    assert [name for name, time in cell["milestones"].items() if time] == ["allocated", "started"]
    assert workspace.cli("show", cell["cell_id"], "--raw").stdout == "waiting\n"


def test_a_cell_that_was_not_seen_to_start_is_not_said_not_to_have_run(workspace, start):
    kernel = start()
    runner = int(kernel.run("import os; print(os.getpid())").stdout)
    os.kill(runner, signal.SIGSTOP)
    kernel.wait_for("execute_input", kernel.submit("open('ran', 'w')"))
    kernel.request("kernel_info_request", channel="control")
    os.kill(kernel.pid, signal.SIGSTOP)
    os.kill(runner, signal.SIGCONT)
    eventually((workspace / "ran").exists)
    kernel.kill()
    cell = workspace.json("log")[-1]
    assert (cell["state"], cell["executed"]) == ("abandoned", None)


def test_only_a_replay_may_begin_while_another_cell_runs(workspace, start):
    kernel = start()
    first = kernel.run("1")
    kernel.run("2")
    sql(workspace, "UPDATE attempts SET state = 'running', finished = NULL WHERE cell = 1")
    done = workspace.cli("check", status=1)
    assert "a later cell" in done.stdout + done.stderr
    sql(workspace, "UPDATE cells SET replay_of = ? WHERE id = 2", cell_id(first))
    workspace.cli("check")


def test_the_next_kernel_abandons_too(workspace, start):
    blocked(workspace, start).kill()
    start().run("1").ok()
    assert sql(workspace, "SELECT state FROM attempts") == [("abandoned",), ("completed",)]


def test_a_live_owner_is_left_alone_however_it_looks(workspace, start):
    kernel = blocked(workspace, start)
    os.kill(kernel.pid, signal.SIGSTOP)
    try:
        assert states(workspace) == ["running"]
    finally:
        os.kill(kernel.pid, signal.SIGCONT)
    # As seen from another container, where its pid means nothing.
    sql(workspace, "UPDATE sessions SET pid_space = 1, pid = 4000000, host = 'other'")
    assert states(workspace) == ["running"]
    kernel.kill()
    assert states(workspace) == ["abandoned"]


ON_NETWORK = "holds_lock = 0"


@pytest.mark.parametrize(
    ("owner", "state"),
    [
        (ON_NETWORK, "abandoned"),
        (f"{ON_NETWORK}, pid = {os.getpid()}", "abandoned"),
        (f"{ON_NETWORK}, boot = 'earlier', started = 1", "abandoned"),
        (f"{ON_NETWORK}, boot = 'another', host = 'node7', started = 1", "running"),
        (f"{ON_NETWORK}, boot = 'a twin with our name'", "running"),
        (f"{ON_NETWORK}, pid_space = 1", "running"),
        ("boot = 'another', host = 'where the archive was made'", "abandoned"),
    ],
    ids=["gone", "pid reused", "rebooted", "other host", "twin", "other container", "copied"],
)
def test_only_a_proven_death_abandons(workspace, start, owner, state):
    kernel = start()
    kernel.wait_for_text("waiting", kernel.submit(BLOCK))
    kernel.kill()
    sql(workspace, f"UPDATE sessions SET {owner}")
    assert states(workspace) == [state]
