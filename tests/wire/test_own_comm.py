"""The comm that the gateway answers itself, and the views that the extension asks for on it."""

import json
import os

import pytest

from support.client import parent_id


def send(kernel, *words, **options):
    content = {"comm_id": "cellgate", "data": {"words": list(words)}}
    return kernel.send("comm_msg", content, **options)


def ask(kernel, *words, **options):
    return kernel.wait_for("comm_msg", send(kernel, *words, **options))["content"]["data"]


def view(kernel, *words):
    answer = ask(kernel, "view", *words)
    assert answer["status"] == 0, answer
    return [json.loads(line) for line in answer["stdout"].splitlines()]


def run_as(kernel, cell, code):
    return kernel.run(code, metadata={"cellId": cell}).ok().record["cell_id"]


def test_it_answers_the_asker_alone_while_a_cell_runs(workspace, kernel):
    os.mkfifo(workspace / "signal")
    other = kernel.connect()
    running = kernel.submit("print('begun', flush=True)\nopen('signal').read()")
    queued = kernel.submit("1")
    kernel.wait_for_text("begun", running)
    question = send(kernel, "log", "--json")
    answer = kernel.wait_for("comm_msg", question)["content"]["data"]
    assert json.loads(answer["stdout"])["state"] == "running"
    (workspace / "signal").write_text("")
    kernel.finish(queued).ok()
    other.wait_idle(queued)
    assert [m["channel"] for m in kernel.messages if parent_id(m) == question] == ["shell"]
    assert question not in map(parent_id, other.messages)
    assert len(workspace.json("log", "--all")) == 2


def test_it_answers_after_a_crash_as_the_command_does(workspace, kernel):
    kernel.run("import os; os.abort()")
    printed = workspace.cli("show", "last", "--json").stdout
    answer = ask(kernel, "show", "last", "--json")
    assert answer == {"status": 0, "stdout": printed, "stderr": "", "displays": ""}
    refusal = ask(kernel, "show", "99")
    assert refusal["status"] == 1 and "99" in refusal["stderr"]


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["log", 1],
        ["log\0"],
        ["forget", "last"],
        ["restore", "a.txt"],
        ["restore", "--version", "--dry-run", "a.txt"],
        ["why", "a.txt", "-oout.txt"],
        ["why", "a.txt", "--output=out.txt"],
        ["log", "--grep", "--", "--set", "ledger=other"],
    ],
)
def test_it_only_reads(shared_workspace, shared_kernel, words):
    shared_workspace.write("a.txt", "old")
    shared_kernel.run("with open('a.txt', 'w') as file: file.write('new')").ok()
    answer = ask(shared_kernel, *words)
    assert answer["status"] == 2 and ("comm" in answer["stderr"] or "`words`" in answer["stderr"])
    assert json.loads(ask(shared_kernel, "restore", "--dry-run", "--json", "a.txt")["stdout"])
    assert (shared_workspace / "a.txt").read_text() == "new"
    assert not (shared_workspace / "out.txt").exists()


def test_an_agent_is_as_confined_as_in_a_cell(workspace, kernel):
    forced = ("restore", "--dry-run", "--force", "a.txt")
    agents = workspace.start(origin="agent")
    refusal = agents.run("%cellgate " + " ".join(forced)).stderr
    assert "--force" in refusal
    assert ask(agents, *forced)["stderr"] == refusal
    assert ask(kernel, *forced, metadata={"cellgate": {"origin": "agent"}})["stderr"] == refusal
    assert "--force" not in ask(kernel, *forced)["stderr"]


def test_a_flood_is_answered_or_refused_and_a_shutdown_does_not_wait(kernel):
    kernel.run("1").ok()
    questions = [send(kernel, "sessions") for _ in range(40)]
    answers = [kernel.wait_for("comm_msg", each)["content"]["data"] for each in questions]
    assert all(each["status"] == 0 or "Ask again" in each["stderr"] for each in answers)
    assert ask(kernel, "sessions")["status"] == 0
    send(kernel, "sessions")
    kernel.shutdown()


def test_a_widget_may_mention_it(kernel):
    kernel.run(
        "from ipykernel.comm import Comm\n"
        "Comm(comm_id='mine', target_name='t').on_msg(lambda m: print(m['content']['data']))"
    ).ok()
    sent = kernel.send("comm_msg", {"comm_id": "mine", "data": {"comm_id": "cellgate"}})
    kernel.wait_for_text("cellgate", sent)


def test_the_latest_runs_follow_a_rename_and_not_a_copy(workspace):
    def start(name):
        return workspace.start(env={"JPY_SESSION_NAME": workspace.write(name, "{}")})

    first = start("a.ipynb")
    run_as(first, "x", "1")
    wanted = {run_as(first, "x", "2"), run_as(first, "y", "3")}
    second = start("b.ipynb")
    second.run("0").ok()
    assert view(second, "latest", "x", "y") == []
    (workspace / "a.ipynb").unlink()
    assert {run["cell_id"] for run in view(second, "latest", "x", "y", "z")} == wanted
    assert [run["code"] for run in view(second, "history")] == ["0"]
    assert [run["code"] for run in view(second, "history", "--everywhere")] == ["0", "3", "2", "1"]


def test_losses_are_what_an_undo_would_bring_back(workspace, kernel):
    for name in ("over.txt", "same.txt", "again.txt", "log", "gone/a", "gone/deep/b"):
        workspace.write(name, "old")
    run_as(
        kernel,
        "x",
        "import pathlib, shutil\nshutil.rmtree('gone')\n"
        "for name in 'over', 'again', 'new': pathlib.Path(name + '.txt').write_text('other')\n"
        "with open('log', 'a') as log: log.write('more')\n"
        "pathlib.Path('same.txt').write_text('old')",
    )
    kernel.run("pathlib.Path('again.txt').write_text('later')").ok()
    [run] = view(kernel, "latest", "x")
    assert (run["overwritten"], run["removed"], run["losses"]) == (["over.txt"], ["gone"], 2)
    assert view(kernel, "files", "--last=1") == ["again.txt"]
    assert view(kernel, "files", "--grep=DEEP") == ["gone/deep/b"]


def test_a_cell_that_only_shows_something_can_be_stale(workspace, kernel):
    workspace.write("a.txt", "old")
    loads = run_as(kernel, "x", "import json\ntext = open('a.txt').read()")
    shows = run_as(kernel, "y", "print(text)")
    unrelated = run_as(kernel, "z", "json.dumps(1)")
    assert view(kernel, "stale", loads, shows, unrelated) == []
    workspace.write("a.txt", "newer")
    stale = view(kernel, "stale", loads, shows, unrelated, "c-unknown")
    why = ["a.txt changed"]
    assert [(run["cell_id"], run["why"]) for run in stale] == [(loads, why), (shows, why)]


def test_long_text_is_cut_as_in_a_live_cell(workspace):
    kernel = workspace.start(live_output_limit=10)
    cell = run_as(kernel, "x", "print('é' * 20000 + 'end')\n7")
    [run] = view(kernel, "outputs", cell)
    start, notice, end, value = run["outputs"]
    assert (start["text"], end["text"]) == ("é" * 10, "é" * 7996 + "end\n")
    assert f"cellgate show {cell}" in notice["text"]
    assert value["data"] == {"text/plain": "7"}
