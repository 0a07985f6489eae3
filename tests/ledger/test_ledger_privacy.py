"""What must not be in the ledger, and what must not come out of it."""

import json

import pytest
from ledgers import cell_id, codes, connect, eventually, files_holding, output_of, said, sql

pytestmark = pytest.mark.debian

CONFINED = {"_CELLGATE_SESSION": "none", "_CELLGATE_CONFINED": "1"}


def test_planted_markers_are_in_no_attempt_row(workspace, start):
    kernel = start()
    planted = [
        kernel.run("# MARKER title\nraise type('MARKER', (Exception,), {})('MARKER')"),
        kernel.run("open('MARKER/missing')", cellgate={"action_group_id": "MARKER"}),
        kernel.run("import os; os.write(2, b'MARKER'); os.abort()"),
        start(runner="/MARKER/runner").run("1"),
    ]
    assert [result.state for result in planted][:3] == ["failed", "failed", "worker_died"]
    assert all("MARKER" in output_of(workspace, result) for result in planted[:3])
    tables = sql(workspace, "SELECT name FROM sqlite_schema WHERE name LIKE '%attempt%'")
    rows = [row for (table,) in tables for row in sql(workspace, f"SELECT * FROM {table}")]
    assert len(rows) == 4 and "MARKER" not in repr(rows) and "/" not in repr(rows)


def test_forget_erases_every_byte_while_the_kernel_runs(workspace, start):
    kernel = start()
    for number in range(30):
        kernel.run(f"print({number})").ok()
    secret = kernel.run(
        "# SECRET title\nSECRET_NAME = 'SECRET'\nprint('SECRET' * 50000)\n"
        "host.submit_output('SECRET', ['SECRET'])\n'SECRET'",
        user_expressions={"a": "'SECRET'"},
    ).ok()
    figure = kernel.run("class A: _repr_svg_ = lambda self: '<svg>SECRET</svg>'\nA()").ok()
    assert figure.record["figures"]
    dying = kernel.run("import os; os.write(2, b'SECRET'); os.abort()")
    for number in range(100):
        last = kernel.run(f"print({number})").ok()
    assert files_holding(workspace.path, "SECRET")

    workspace.cli("forget", cell_id(secret), cell_id(figure), cell_id(dying))
    assert files_holding(workspace.root, "SECRET") == []
    marker = workspace.json("log")[30]
    assert (marker["forgotten"], marker["code"], marker["state"]) == (True, "", "completed")
    assert "forgotten" in workspace.cli("show", cell_id(secret)).stdout
    assert output_of(workspace, last) == "99\n"
    history = kernel.request("history_request", {"hist_access_type": "tail", "n": 500})
    assert len(history.reply["history"]) == 130
    assert kernel.run("1").ok().stderr == ""
    workspace.cli("check")


def test_forget_reaches_ipythons_history_whether_or_not_it_is_saved_yet(workspace):
    kernel = workspace.start(env={"IPYTHONDIR": workspace.outside})
    kernel.run("before = 1").ok()
    saved = kernel.run("token = 'SECRET'").ok()
    kernel.run("%history -g before").ok()
    assert files_holding(workspace.outside, "SECRET")
    # The runner saves only between cells, a second after one has ended.
    unsaved = kernel.run("key = 'SECRET'").ok()
    waiting = kernel.submit("input()")
    question = kernel.wait_for("input_request", waiting)
    assert workspace.cli("forget", cell_id(saved), cell_id(unsaved)).stderr == ""
    kernel.answer(question, "")
    kernel.finish(waiting).ok()
    assert "SECRET" not in kernel.run("%history").stdout
    kernel.restart()
    assert files_holding(workspace.root, "SECRET") == []
    kept = kernel.run("%history ~1/1-9").stdout
    assert kept == "before = 1\n%history -g before\ninput()\n%history\n"


def test_forget_says_so_when_ipythons_history_cannot_be_erased(workspace):
    kernel = workspace.start()
    secret = kernel.run("'SECRET'").ok()
    kernel.shutdown()
    history = workspace.home / ".ipython/profile_default/history.sqlite"
    intact = history.read_bytes()
    history.write_bytes(b"damaged" + intact)
    assert str(history) in workspace.cli("forget", cell_id(secret), status=1).stderr
    history.write_bytes(intact)
    workspace.cli("forget", cell_id(secret))
    assert files_holding(workspace.root, "SECRET") == []


@pytest.mark.needs("bwrap")
def test_forget_opens_no_history_that_a_sandboxed_runner_names(workspace):
    theirs = workspace.write(workspace.home / "history.sqlite", "no database")
    kernel = workspace.start(sandbox="enforce", arguments=[f"--HistoryManager.hist_file={theirs}"])
    secret = kernel.run("'SECRET'").ok()
    eventually(lambda: str(theirs) in workspace.cli("show", cell_id(secret), "--json").stdout)
    assert workspace.cli("forget", cell_id(secret)).stderr == ""
    assert theirs.read_text() == "no database"


def test_forget_says_so_when_a_reader_keeps_the_bytes_alive(workspace, start):
    secret = start().run("'SECRET'").ok()
    with connect(workspace) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM cells").fetchall()
        assert "may remain" in workspace.cli("forget", cell_id(secret), status=1).stderr
    workspace.cli("forget", cell_id(secret))
    assert files_holding(workspace.path, "SECRET") == []


def test_forget_is_for_people_and_finished_cells(workspace, start):
    kernel = start()
    first = kernel.run("1").ok()
    refused = kernel.run(f"%cellgate forget {cell_id(first)}", cellgate={"origin": "agent"})
    assert refused.status == "error" and "not allowed" in said(refused)
    assert codes(workspace)[0] == "1"
    kernel.run(f"%cellgate forget {cell_id(first)}").ok()
    assert codes(workspace)[0] == ""
    kernel.wait_for_text("go", kernel.submit("print('go'); import time; time.sleep(600)"))
    assert "still running" in workspace.cli("forget", "last", status=1).stderr
    kernel.interrupt()


def test_record_outputs_false_keeps_code_only(workspace, start):
    kernel = start(record_outputs=False)
    code = (
        "word = 'PRIV' + 'ATE'; print(word); host.submit_output(word, [word]); raise OSError(word)"
    )
    result = kernel.run(code)
    assert result.stdout == "PRIVATE\n" and codes(workspace) == [code]
    assert files_holding(workspace.path, "PRIVATE") == []
    assert "record_outputs" in workspace.cli("show", cell_id(result)).stdout


def test_what_is_typed_at_a_password_prompt_is_not_stored(workspace, start):
    result = start().run("import getpass; len(getpass.getpass())", inputs=["TYPED"]).ok()
    assert result.value == "5" and files_holding(workspace.root, "TYPED") == []


def test_output_between_cells_is_kept_apart(workspace, start):
    code = "import threading, os; threading.Thread(target=lambda: print(open('go').read())).start()"
    workspace.execute("mkfifo", "go")
    result = start().run(code).ok()
    (workspace / "go").write_text("later")
    shown = "Background output\nlater\n"
    eventually(lambda: shown in workspace.cli("show", cell_id(result)).stdout)
    assert output_of(workspace, result) == ""


def test_a_confined_command_writes_only_where_a_cell_could(workspace, start):
    start().run("1").ok()
    (workspace / ".git").mkdir()
    (workspace / "folder").mkdir()
    precious = workspace.outside / "precious"
    precious.write_text("mine")
    (workspace / "link").symlink_to(precious)
    (workspace / "door").symlink_to(workspace.outside)
    for path in (precious, "../outside/x", "link", "door/x", ".git/config", ".cellgate/ledger.db"):
        done = workspace.cli("export", "-o", path, "--session=all", env=CONFINED, status=1)
        assert "not allowed" in done.stderr, path

    (workspace / "dangling").symlink_to(workspace.outside / "new")
    (workspace / "hard").hardlink_to(precious)
    workspace.cli("export", "-o", "folder/fine.ipynb", "--session=all", env=CONFINED)
    assert json.loads((workspace / "folder/fine.ipynb").read_text())["nbformat"] == 4
    for path in ("dangling", "hard", "folder/fine.ipynb"):
        done = workspace.cli("export", "-o", path, "--session=all", env=CONFINED, status=1)
        assert "exists" in done.stderr, path
    assert list(workspace.outside.iterdir()) == [precious] and precious.read_text() == "mine"
    assert "not allowed" in workspace.cli("log", "--set=ledger=/", env=CONFINED, status=1).stderr
