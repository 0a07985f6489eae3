"""A kernel that has lost its client, and the new one that takes it up."""

import signal

import pytest
import zmq

from support import TIMEOUT
from support.lingering import vanish, wait_for_state
from support.processes import wait_until_gone

NOTEBOOK = {"JPY_SESSION_NAME": "survey.ipynb"}
WAIT = """\
import os, time
def wait(name):
    while not os.path.exists(name):
        time.sleep(0.01)
"""


def leave(workspace, *cells, **options):
    """Runs the cells in a kernel that then loses its client, and returns its session."""
    kernel = workspace.start(**{"linger": 600, "env": NOTEBOOK, **options})
    session = [kernel.run(code).ok() for code in cells][-1].record["session_id"]
    vanish(kernel)
    wait_for_state(workspace, session, "waiting")
    return session


@pytest.mark.parametrize(("transport", "linger"), [("tcp", 600), ("ipc", 0)])
def test_the_same_process_goes_on_with_the_running_cell(workspace, transport, linger):
    old = workspace.start(linger=600, env=NOTEBOOK, transport=transport)
    old.run(WAIT + "import itertools, sqlite3\nnumbers = itertools.count(); next(numbers)").ok()
    old.run("db = sqlite3.connect(':memory:'); db.execute('create table t (a)')").ok()
    first = old.run("os.getpid()")
    session = first.record["session_id"]
    running = old.submit(
        "# Train\nprint('one'); wait('a'); print('two', flush=True); open('said', 'w').close()\n"
        "wait('b'); print('three'); wait('c')"
    )
    old.submit("open('queued.txt', 'w').write('done'); 6 * 7")
    old.request("kernel_info_request", channel="control")
    old.wait_for_text("one", running)
    vanish(old)
    wait_for_state(workspace, session, "working")
    workspace.write("a", "")

    new = workspace.start(linger=linger, env=NOTEBOOK, transport=transport)
    notice = new.run(WAIT + "wait('said')").stderr
    assert notice.count("\n") == 1 and session[:8] in notice and "%cellgate attach\n" in notice
    assert new.run("1").stderr == ""
    attach = new.submit("%cellgate attach")
    behind = new.submit("next(numbers), db.execute('select * from t').fetchall(), os.getpid()")
    new.wait_for_text("two", attach)
    workspace.write("b", "")
    new.wait_for_text("three", attach)
    workspace.write("c", "")
    attached = new.finish(attach).ok()
    assert attached.stdout.startswith(f"Attached to session {session[:8]}")
    assert "--- [4] Train, continued" in attached.stdout and attached.value == "42"
    after = new.finish(behind)
    assert (after.value, after.reply["execution_count"]) == (f"(1, [], {first.value})", 6)
    assert after.record["session_id"] == session

    cells = workspace.json("log", "--session", session)
    assert [cell["state"] for cell in cells] == ["completed"] * 6
    assert cells[4]["files_written"] == ["queued.txt"]
    assert workspace.cli("show", cells[3]["cell_id"], "--raw").stdout == "one\ntwo\nthree\n"
    told = new.run("import ipykernel; print(ipykernel.get_connection_file())").stdout
    assert told == new.manager.connection_file + "\n"

    # The client's own ways of interrupting and ending now reach the old process.
    sleeping = new.submit("print('go'); time.sleep(999)")
    new.wait_for_text("go", sleeping)
    new.signal(signal.SIGINT)
    assert new.finish(sleeping).state == "interrupted"
    assert new.shutdown() == 0
    wait_until_gone(int(first.value))
    wait_for_state(workspace, session, None)

    # The kernel that was only the way in does not stand between the notebook and its variables.
    later = workspace.start(env=NOTEBOOK)
    later.run("%cellgate recover numbers").ok()
    assert later.run("next(numbers)").value == "2"


@pytest.mark.r
def test_r_goes_on_with_its_connection(workspace):
    workspace.write("lines.txt", "first\nsecond\n")
    old = workspace.start(language="r", linger=600)
    first = old.run("con <- file('lines.txt', 'r'); line <- readLines(con, 1); cat(Sys.getpid())")
    session = first.record["session_id"]
    running = old.submit("cat('one\\n'); while (!file.exists('a')) Sys.sleep(0.01); cat('two\\n')")
    old.wait_for_text("one", running)
    vanish(old, signal.SIGTERM)
    wait_for_state(workspace, session, "working")

    python = workspace.start()
    assert python.run("1").stderr == ""
    assert "is an R kernel" in python.run(f"%cellgate attach {session}").stderr

    new = workspace.start(language="r", linger=600)
    assert "%cellgate attach" in new.run("1").stderr
    attach = new.submit("%cellgate attach")
    new.wait_for_text("Attached", attach)
    workspace.write("a", "")
    assert new.finish(attach).ok().stdout.endswith("two\n")
    assert new.run("cat(readLines(con, 1), Sys.getpid())").stdout == f"second {first.stdout}"


def test_a_prompt_an_error_and_a_task_follow_the_client_through_two_losses(workspace):
    old = workspace.start(linger=600)
    session = old.run(WAIT + "import asyncio").record["session_id"]
    task = "async def watch():\n    await event.wait(); print('from the task')\n"
    old.run(task + "event = asyncio.Event(); task = asyncio.ensure_future(watch())").ok()
    old.wait_for("input_request", old.submit("name = input('Who? '); 1 / 0"))
    vanish(old)
    wait_for_state(workspace, session, "working")

    second = workspace.start()
    second.wait_for("input_request", second.submit("%cellgate attach"))
    vanish(second)
    wait_for_state(workspace, session, "working")

    third = workspace.start(linger=600)
    attach = third.submit("%cellgate attach")
    question = third.wait_for("input_request", attach)
    assert question["content"]["prompt"] == "Who? "
    third.answer(question, "Ada")
    assert third.finish(attach).ok().error["ename"] == "ZeroDivisionError"
    waking = third.submit("event.set(); name")
    assert third.finish(waking).value == "'Ada'"
    third.wait_for_text("from the task", waking)


def test_the_old_key_and_ports_stop_working(workspace):
    old = workspace.start(linger=600)
    session = old.run("x = 1").record["session_id"]
    vanish(old)
    wait_for_state(workspace, session, "waiting")
    old.submit("x = 'old port'")
    new = workspace.start()
    new.run("%cellgate attach").ok()
    forged = old.session.msg("execute_request", {"code": "x = 'old key'"})
    old.session.send(new.sockets["shell"], forged)
    assert new.run("x").value == "1"


def test_of_two_who_race_one_wins_and_one_is_told(workspace):
    session = leave(workspace, "x = 1")
    racers = [workspace.start(env=NOTEBOOK, linger=linger) for linger in (0, 600)]
    asked = [racer.submit(f"%cellgate attach {session[:8]}") for racer in racers]
    results = {racer: racer.finish(request) for racer, request in zip(racers, asked)}
    loser, winner = sorted(racers, key=lambda racer: results[racer].status)
    assert results[winner].status == "ok" and winner.run("x").value == "1"
    assert "has another client already" in results[loser].stderr
    assert loser.run("x").error["ename"] == "NameError"
    assert f"--force {session[:8]}" in loser.run("%cellgate attach").stderr

    loser.run(f"%cellgate attach --force {session}").ok()
    assert loser.run("x").value == "1"
    assert winner.process.wait(TIMEOUT) == 1
    assert "another client has taken this kernel" in winner.log


def test_a_choice_is_never_guessed_and_a_kernel_that_is_left_waits_again(workspace):
    first, second = leave(workspace, "x = 1"), leave(workspace, "x = 2")
    elsewhere = workspace.start(env={"JPY_SESSION_NAME": "other.ipynb"})
    assert elsewhere.run("1").stderr == ""
    assert "no kernel of this notebook" in elsewhere.run("%cellgate attach").stderr
    assert "cellgate kernels" in elsewhere.run("%cellgate attach nothing").stderr
    assert "%cellgate attach there" in workspace.cli("attach", status=1).stderr

    new = workspace.start(env=NOTEBOOK)
    assert f"%cellgate attach {second[:8]}\n" in new.run("1").stderr
    assert f"{first[:8]} {second[:8]}" in new.run("%cellgate attach").stderr
    for session, value in (first, "1"), (second, "2"), (first, "1"):
        new.run(f"%cellgate attach {session[:8]}").ok()
        assert new.run("x").value == value
    assert "is this kernel" in new.run(f"%cellgate attach {first}").stderr
    assert "is this kernel" in new.run(f"%cellgate stop {first}").stderr
    wait_for_state(workspace, second, "waiting")


def test_the_latest_of_much_unseen_output_is_repeated(workspace):
    old = workspace.start(linger=600)
    session = old.run(WAIT).record["session_id"]
    old.wait_for_text("go", old.submit("print('go'); wait('a')\nfor i in range(2000): display(i)"))
    vanish(old)
    wait_for_state(workspace, session, "working")
    workspace.write("a", "")
    wait_for_state(workspace, session, "waiting")
    attached = workspace.start().run("%cellgate attach")
    shown = [int(bundle["text/plain"]) for bundle in attached.displays]
    assert 100 < len(shown) < 1000 and shown == list(range(2000 - len(shown), 2000))
    assert "Not all of its output is repeated" in attached.stdout


@pytest.mark.parametrize("is_named", [True, False])
def test_a_client_that_reads_its_reply_before_iopub_misses_nothing(workspace, is_named):
    leave(workspace, "x = 1")
    new = workspace.start(env=NOTEBOOK)
    if not is_named:
        new.sockets["shell"].close(linger=0)
        new._poller.unregister(new.sockets["shell"])
        new.sockets["shell"] = new.manager.connect_shell()
        new._poller.register(new.sockets["shell"], zmq.POLLIN)
    attach = new.submit("%cellgate attach")
    assert new.sockets["shell"].poll(TIMEOUT * 1000)
    assert "Attached" in new.finish(attach).ok().stdout
    assert new.run("x").value == "1"
