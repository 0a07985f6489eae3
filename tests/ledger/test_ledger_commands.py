"""log, show, sessions and export, on one ledger of two notebooks."""

import json
import os
import pty
import re
import subprocess
import termios
from types import SimpleNamespace

import nbformat
import pytest
from ledgers import cell_id, codes, eventually, output_of, sql

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
HOSTILE = "# <script>\x1b]0;title\x07\nprint('\\x1b[31mred\\x1b[2J\\0é')"
CELLS = {
    "load": "# Load the data\nfrom IPython.display import *\nopen('made.txt', 'w').write('abc');",
    "failing": "1 / 0",
    "hostile": HOSTILE,
    "figure": f"display({{'image/png': '{PIXEL}'}}, raw=True)",
    "handle": "handle = display('old', display_id=True)",
    "update": "handle.update(JSON({'big': 2**70}))",
    "cleared": "print(1); clear_output(wait=True); print(2); print(3); clear_output(wait=True)",
}


@pytest.fixture(scope="module")
def ran(shared_workspace, bare_python):
    other = shared_workspace.start(python=bare_python, env={"JPY_SESSION_NAME": "/n/first.ipynb"})
    other.run("early = 1", cellgate={"action_group_id": "g1", "origin": "agent"}).ok()
    other.run("scratch = 1", cellgate={"visibility": "scratch"}).ok()
    other.run("pinned = 1", cellgate={"visibility": "scratch", "pin": True}).ok()
    other.shutdown()
    kernel = shared_workspace.start(env={"JPY_SESSION_NAME": "/n/second.ipynb"})
    results = {name: kernel.run(code, metadata={"cellId": name}) for name, code in CELLS.items()}
    return SimpleNamespace(kernel=kernel, **results)


@pytest.fixture
def ws(shared_workspace, ran):
    return shared_workspace


def in_terminal(workspace, *arguments, columns=0):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    env = workspace.environment({"TERM": "xterm", "NO_COLOR": None})
    command = [workspace.program, *arguments]
    with (
        subprocess.Popen(command, stdout=theirs, cwd=workspace.path, env=env),
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        text = b""
        try:
            while piece := screen.read(65536):
                text += piece
        except OSError:  # how a pty ends
            pass
    return text.decode()


def test_a_line_of_log_is_the_replys_record_with_its_code(ws, ran):
    logged = {cell["cell_id"]: cell for cell in ws.json("log")}
    for name, code in CELLS.items():
        record = getattr(ran, name).record
        assert logged[record["cell_id"]] == {**record, "code": code, "frontend_cell_id": name}


@pytest.mark.parametrize("columns", [70, 80, 120])
def test_log_fits_the_terminal(ws, ran, columns):
    shown = re.sub(r"\x1b\[[0-9;]*m", "", in_terminal(ws, "log", "--all", columns=columns))
    assert max(map(len, shown.splitlines())) <= columns
    assert "Load the data" in shown
    assert ("1 written" in shown) or columns < 120


def test_filters(ws, ran):
    first = ["early = 1", "pinned = 1"]
    second = list(CELLS.values())
    moment = ws.json("log", "--state=failed")[0]["milestones"]["finished"]
    for arguments, expected in [
        ([], first + second),
        (["--notebook", "first.ipynb"], first),
        (["--notebook", "rst.ipynb"], []),
        (["--all", "--notebook=/n/first.ipynb"], ["early = 1", "scratch = 1", "pinned = 1"]),
        (["--session", ran.load.record["session_id"][:6]], second),
        (["--session=latest", "-n2"], second[-2:]),
        (["--state", "failed,worker_died"], ["1 / 0"]),
        (["--group=g1"], first[:1]),
        (["--origin=agent"], first[:1]),
        (["--language=r"], []),
        (["--grep", "HANDLE"], second[4:6]),
        (["--grep", "%' OR 1 --"], []),
        (["--since", moment], second[2:]),
        (["--until", moment], first + second[:2]),
        (["--since=yesterday", "--until=today"], first + second),
        (["--until=1h"], []),
        (["--since=2999-01-01 10:00"], []),
    ]:
        assert codes(ws, *arguments) == expected, arguments


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("nonsense", 2, "nonsense"),
        ("log --bogus", 2, "--bogus"),
        ("log extra", 2, "extra"),
        ("log --state=fine", 2, "worker_died"),
        ("log --since=soon", 2, "soon"),
        ("log -n 0", 2, "above 0"),
        ("log --grep", 2, "needs a value"),
        ("log --set colour=red", 2, "colour"),
        ("show", 2, "needs an argument"),
        ("show 1 --raw --json", 2, "only one"),
        ("show c-000000000000", 1, "no cell"),
        ("show 999", 1, "no cell"),
        ("log --session=zz", 1, "no session"),
        ("export --grep=absent", 1, "no cells"),
        ("export -o missing/x.ipynb", 1, "missing/x.ipynb"),
        ("export -o /dev/full", 1, "No space"),
        ("export -o .cellgate/ledger.db", 1, "part of the ledger"),
    ],
)
def test_bad_input_is_named(ws, line, status, words):
    done = ws.cli(*line.split(), status=status)
    assert words in done.stderr and done.stdout == ""


def test_ways_to_name_a_cell(ws, ran):
    full = cell_id(ran.failing)
    for name in (full, full[:10], "2", ran.failing.record["session_id"][:8] + ":2"):
        assert ws.cli("show", name, "--source").stdout == "1 / 0"
    assert ws.cli("show", "last", "--source").stdout == CELLS["cleared"]


def test_colour_only_in_a_terminal_and_no_other_control_sequence(ws, ran):
    piped = ws.cli("log").stdout
    assert "Load the data" in piped and "1 / 0" in piped and "second.ipynb" in piped
    assert "\x1b" not in piped + ws.cli("show", cell_id(ran.failing)).stdout
    assert "\x1b[31mfailed" in in_terminal(ws, "log")
    shown = in_terminal(ws, "show", cell_id(ran.hostile))
    assert "\x1b[31mred\\x1b[2J\\x00é" in shown and "\x07" not in shown
    assert output_of(ws, ran.hostile) == "\x1b[31mred\x1b[2J\0é\n"


def test_show_tells_the_whole_story(ws, ran):
    shown = ws.cli("show", cell_id(ran.failing)).stdout
    for words in ("1 / 0", "ZeroDivisionError", "allocated", "finished", ws.python, "second.ipynb"):
        assert words in shown
    assert "made.txt (v1, 3 B)" in ws.cli("show", cell_id(ran.load)).stdout
    [whole] = ws.json("show", cell_id(ran.failing))
    assert whole["outputs"][0]["ename"] == "ZeroDivisionError"
    assert "ipython" in map(str.lower, whole["generation"]["environment"]["packages"])


def test_sessions(ws):
    listed = [(s["notebook"], s["state"], bool(s["ended"])) for s in ws.json("sessions")]
    assert listed == [("/n/first.ipynb", "ended", True), ("/n/second.ipynb", "running", False)]
    assert ws.json("sessions")[0]["generations"][0]["end_reason"] == "shutdown"
    assert "first.ipynb" in ws.cli("sessions").stdout


def exported(workspace, *arguments):
    notebook = json.loads(workspace.cli("export", *arguments).stdout)
    nbformat.validate(nbformat.from_dict(notebook), version=4, version_minor=5)
    return notebook["cells"]


def test_export_is_the_notebook_as_it_looked(ws):
    cells = dict(zip(CELLS, exported(ws), strict=True))
    assert [cell["source"] for cell in cells.values()] == list(CELLS.values())
    outputs = {name: cell["outputs"] for name, cell in cells.items()}
    assert [output["ename"] for output in outputs["failing"]] == ["ZeroDivisionError"]
    assert outputs["figure"][0]["data"] == {"image/png": PIXEL}
    assert outputs["handle"][0]["data"]["application/json"]["big"] + 1 == 2**70 + 1
    assert outputs["update"] == []
    assert outputs["cleared"] == [{"output_type": "stream", "name": "stdout", "text": "2\n3\n"}]
    assert len(exported(ws, "--notebook=first.ipynb")) == 2
    assert len(exported(ws, "--session=all")) == 9


def test_nbconvert_translates_the_magics_of_an_export(workspace, kernel):
    kernel.run("%pwd").ok()
    workspace.cli("export", "-o", "out.ipynb")
    workspace.execute(workspace.python, "-m", "nbconvert", "--to", "script", "out.ipynb")
    assert "run_line_magic('pwd'" in (workspace / "out.py").read_text()


def test_a_notebook_gets_rich_answers_in_which_text_stays_text(ws, ran):
    def html(line):
        displays = ran.kernel.run(f"%cellgate {line}").ok().displays
        return "".join(display.get("text/html", "") for display in displays)

    for line in ("log", f"show {cell_id(ran.hostile)}"):
        assert (
            "<table" in html(line) and "&#60;script" in html(line) and "<script" not in html(line)
        )
    assert "this one" in html("sessions") and "sound" in html("check")
    assert {"image/png": PIXEL} in ran.kernel.run("%cellgate show 4").ok().displays
    assert "Wrote 7 cells" in html("export")
    assert len(list(ws.path.glob("session-*.ipynb"))) == 1


def test_a_killed_session_exports_and_says_how_it_ended(workspace, start):
    kernel = start()
    kernel.submit("import time; print('so far'); time.sleep(600)")
    eventually(lambda: "so far" in workspace.cli("show", "1", "--raw", status=None).stdout)
    kernel.kill()
    start()
    [cell] = exported(workspace)
    assert [o.get("text") or o["ename"] for o in cell["outputs"]] == ["so far\n", "abandoned"]


def test_whatever_a_runner_sent_exports_as_a_valid_notebook(workspace, start):
    start().run("1").ok()
    contents = [
        b"",
        b"[]",
        b"not json \xff",
        b"[" * 100_000,
        b'{"data": 1, "metadata": [], "traceback": [1], "ename": 2}',
        b'{"data": {"text/plain": 5, "image/png": [1], "a\\u0000": "b"}}',
        b'{"data": {"text/plain": 5, "image/png": [1], "text/html": "\\ud800"}}',
        b'{"data": {"text/plain": 1}, "data": {"application/json": NaN}}',
        b'{"data": {"application/json": {"a": "\\u0000", "b": 1e999}}}',
    ]
    insert = "INSERT INTO outputs VALUES (NULL, 1, 1, 0, ?, 0, NULL, 0, ?)"
    for kind in ("clear_output", "display_data", "execute_result", "error", "stdout"):
        for content in contents:
            sql(workspace, insert, kind, content)
    assert len(exported(workspace)[0]["outputs"]) > 10
    assert "not a JSON object" in workspace.cli("show", "1").stdout


def test_large_output_is_kept_whole(workspace, start):
    kernel = start(live_output_limit=1000)
    text = kernel.run("for n in range(300_000): print('é', n)").ok()
    assert output_of(workspace, text).startswith("".join(f"é {n}\n" for n in range(300_000)))
    kernel.run("class A: _repr_html_ = lambda self: 'é' * 3_000_000\nA()").ok()
    assert exported(workspace, "-n1")[0]["outputs"][0]["data"]["text/html"] == "é" * 3_000_000


def test_the_default_log_is_short_and_json_is_complete(workspace, start):
    kernel = start()
    for number in range(60):
        kernel.run(f"x = {number}").ok()
    shown = workspace.cli("log").stdout
    assert "x = 10\n" in shown and "x = 9\n" not in shown and "latest 50" in shown
    assert "x = 0\n" in workspace.cli("log", "--all").stdout
    assert codes(workspace) == [f"x = {number}" for number in range(60)]
    assert "more than one" in workspace.cli("show", ambiguous(workspace), status=1).stderr


def ambiguous(workspace):
    starts = [cell["cell_id"][:3] for cell in workspace.json("log")]
    return max(starts, key=starts.count)
