"""refresh: stale outputs are made again, by the cells that must run and no others."""

import shutil
import signal
import socket
import subprocess
import sys

import nbformat
import pytest

from support import SOURCE


def run_all(kernel, *cells, **options):
    return [kernel.run(code, **options).ok().record["cell_id"] for code in cells]


def refresh(workspace, *arguments, **options):
    [answer] = workspace.json("refresh", *arguments, **options)
    answer["states"] = {output["path"]: output["state"] for output in answer["outputs"]}
    answer["problems"] = " ".join(output["problem"] or "" for output in answer["outputs"])
    answer["ran"] = [cell["cell_id"] for cell in answer["cells"]]
    return answer


def text(workspace, path):
    return (workspace / path).read_text()


def stale(workspace):
    return [line["path"] for line in workspace.json("status")]


@pytest.mark.r
def test_the_messy_example_across_notebooks_and_languages(workspace):
    shutil.copytree(SOURCE / "docs/examples/hives", workspace.path, dirs_exist_ok=True)
    results = [workspace / "results" / name for name in ("gains.csv", "fit.csv", "gain.png")]

    def run_notebooks():
        for name in ("clean.ipynb", "plot.ipynb"):
            kernel = workspace.start(env={"JPY_SESSION_NAME": name})
            for cell in nbformat.read(workspace / name, 4).cells:
                kernel.run(cell.source)
            kernel.shutdown()
        return [path.read_bytes() for path in results]

    before = run_notebooks()
    workspace.execute("sed", "-i", "s/^orchard,18,.*/orchard,18,1/", "data/scales.csv")
    assert set(refresh(workspace)["states"].values()) == {"refreshed"}
    workspace.cli("status", "--check")
    workspace.cli("check")
    refreshed = [path.read_bytes() for path in results]
    assert workspace.json("reproduce", "results/gain.png")[0]["identical"]
    assert before != refreshed == run_notebooks()


def test_it_is_recorded_explained_and_undone(workspace, kernel, pipeline):
    kernel.shutdown()
    assert "Nothing is stale" in workspace.cli("refresh").stdout
    workspace.write("raw.txt", "5 4")
    log = workspace.json("log", "--all")
    plan = refresh(workspace, "--dry-run")
    assert plan["states"] == {"clean.txt": "planned", "total.txt": "planned"}
    assert (text(workspace, "total.txt"), workspace.json("log", "--all")) == ("6", log)

    done = refresh(workspace)
    assert done["ran"] == plan["ran"] and pipeline["aside"]["cell_id"] not in done["ran"]
    assert (text(workspace, "clean.txt"), text(workspace, "total.txt")) == ("4 5", "9")
    assert stale(workspace) == []
    [why] = workspace.json("why", "total.txt")
    assert why["cell_id"] == done["cells"][-1]["new_cell_id"]
    assert why["cells"][-1]["replay_of"] == pipeline["report"]["cell_id"]
    assert [each["path"] for each in why["inputs"]] == ["raw.txt"]
    workspace.cli("reproduce", "total.txt")

    workspace.write("raw.txt", "7")
    shown = workspace.cli("refresh")
    assert "total.txt  refreshed  raw.txt changed" in shown.stdout and "[1/" in shown.stderr
    workspace.cli("restore", "total.txt")
    assert (text(workspace, "total.txt"), stale(workspace)) == ("9", ["total.txt"])
    workspace.cli("check")
    assert not list((workspace.root / "tmp").glob("cellgate-refresh-*"))


def test_it_stops_where_an_intermediate_comes_out_the_same(workspace, pipeline):
    workspace.write("raw.txt", "2 3 1")
    done = refresh(workspace)
    assert done["states"] == {"clean.txt": "unchanged", "total.txt": "unchanged"}
    assert done["ran"][-1] == pipeline["save"]["cell_id"]
    assert stale(workspace) == []


def test_a_path_takes_what_is_behind_it_and_no_more(workspace, pipeline):
    workspace.write("raw.txt", "1 1")
    workspace.write("other.txt", "new")
    (workspace / "clean.txt").unlink()
    assert refresh(workspace, "total.txt")["states"] == {"total.txt": "refreshed"}
    assert (text(workspace, "total.txt"), stale(workspace)) == ("2", ["aside.txt"])
    (workspace / "clean.txt").unlink()
    assert refresh(workspace, "clean.txt")["states"] == {"clean.txt": "refreshed"}
    assert refresh(workspace, ".")["states"] == {"aside.txt": "refreshed"}
    assert "no cell wrote raw.txt" in workspace.cli("refresh", "raw.txt", status=1).stderr


@pytest.mark.parametrize("snapshots", [True, False])
def test_an_unchanged_cell_is_loaded_or_else_run(workspace, snapshots):
    kernel = workspace.start(snapshots=snapshots)
    workspace.write("raw.txt", "1")
    cells = run_all(
        kernel,
        "import random\nrandom.seed(1)",
        "model = [random.random()]\nalias = model\nn = open('note.txt', 'w').write('made')",
        "%cellgate variables",
        "model.append(int(open('raw.txt').read()))",
        "open('out.txt', 'w').write(str(alias + [random.random()]))",
    )
    kernel.run("%cellgate variables").ok()
    old = text(workspace, "out.txt")
    workspace.write("raw.txt", "2")
    workspace.write("note.txt", "edited by hand")
    done = refresh(workspace)
    assert (cells[1] in done["ran"]) != snapshots
    assert text(workspace, "out.txt") == old.replace(", 1, ", ", 2, ")
    assert (text(workspace, "note.txt"), stale(workspace)) == ("edited by hand", [])
    workspace.cli("reproduce", "out.txt")


@pytest.mark.r
def test_an_unchanged_r_cell_is_loaded(workspace):
    workspace.write("raw.txt", "1\n")
    last = 'writeLines(format(base + scan("raw.txt")), "out.txt")'
    cells = run_all(workspace.start(language="r"), "base <- 40", "%cellgate variables", last)
    workspace.write("raw.txt", "2\n")
    assert refresh(workspace)["ran"] == cells[2:]
    assert (text(workspace, "out.txt"), stale(workspace)) == ("42\n", [])


def test_a_later_notebook_may_feed_an_earlier_one(workspace):
    workspace.write("raw.txt", "a")
    workspace.write("sub/keep", "")
    copy = "open('{}', 'w').write(open('{}').read() + '{}')"
    first = workspace.start(cwd=".", env={"JPY_SESSION_NAME": "first.ipynb"})
    run_all(first, copy.format("mid.txt", "raw.txt", "b"))
    second = workspace.start(cwd="sub", env={"JPY_SESSION_NAME": "second.ipynb"})
    run_all(second, "mine = 1", copy.format("end.txt", "../mid.txt", "c"))
    run_all(first, copy.format("mid.txt", "raw.txt", "B"))
    second.shutdown()
    workspace.write("raw.txt", "x")
    refresh(workspace)
    assert (text(workspace, "sub/end.txt"), stale(workspace)) == ("xBc", [])
    again = workspace.start(cwd="sub", env={"JPY_SESSION_NAME": "second.ipynb"})
    run_all(again, "%cellgate recover", "mine")


def test_cells_that_append_test_first_or_overwrite_their_input(workspace, kernel):
    workspace.write("raw.txt", "a")
    workspace.write("table.txt", "t")
    run_all(
        kernel,
        "import os\nfrom pathlib import Path",
        "n = Path('log.txt').write_text('head ')",
        "raw = Path('raw.txt').read_text()",
        "with open('log.txt', 'a') as f: f.write(raw)",
        "with open('new.txt', 'a') as g: g.write(raw)",
        "if not os.path.exists('once.txt'): Path('once.txt').write_text(raw)",
        "os.mkdir('out'); Path('out/x.txt').write_text(raw)",
        "Path('table.txt').write_text(Path('table.txt').read_text() + raw)",
    )
    for raw in "bc":
        workspace.write("raw.txt", raw)
        refresh(workspace)
        made = ["log.txt", "new.txt", "once.txt", "out/x.txt", "table.txt"]
        assert [text(workspace, path) for path in made] == [f"head {raw}", raw, raw, raw, f"t{raw}"]
        assert stale(workspace) == []


def test_an_edited_module_and_a_new_name_in_a_folder(workspace, kernel):
    workspace.write("helper.py", "FACTOR = 2\n")
    workspace.write("in/a.txt", "1")
    run_all(
        kernel,
        "import glob\nfrom helper import FACTOR",
        "total = sum(int(open(p).read()) for p in glob.glob('in/*.txt'))",
        "open('out.txt', 'w').write(str(total * FACTOR))",
        "%cellgate variables",
    )
    for path, contents, expected in [("helper.py", "FACTOR = 10\n", "10"), ("in/b.txt", "2", "30")]:
        workspace.write(path, contents)
        refresh(workspace)
        assert (text(workspace, "out.txt"), stale(workspace)) == (expected, [])


def test_a_loaded_value_and_an_edited_module_reproduce_together(workspace, kernel):
    workspace.write("helper.py", "def scale(n): return n * 2\n")
    cells = run_all(
        kernel,
        "import math, helper",
        "base = math.factorial(3)",
        "%cellgate variables",
        "open('out.txt', 'w').write(str(helper.scale(base)))",
    )
    workspace.write("helper.py", "def scale(n): return n * 100\n")
    assert refresh(workspace)["ran"] == [cells[0], cells[3]]
    assert (text(workspace, "out.txt"), stale(workspace)) == ("600", [])
    workspace.cli("reproduce", "out.txt")


HALF = """
import time
with open('out.txt', 'w') as f, open('part-' + raw, 'w'):
    f.write('half '); f.flush()
    if raw == 'wait':
        open({signal!r}, 'w').close()
        time.sleep(600)
    f.write(str(int(raw)))
"""


@pytest.fixture
def fragile(workspace, kernel):
    """The cell that writes out.txt fails on a word, and on `wait` opens this pipe and sleeps."""
    pipe = workspace.outside / "pipe"
    workspace.execute("mkfifo", pipe)
    workspace.write("raw.txt", "1")
    run_all(
        kernel,
        "raw = open('raw.txt').read()",
        "open('copy.txt', 'w').write(raw)",
        "open('two.txt', 'w').write(raw)",
        HALF.format(signal=str(pipe)),
        "open('two.txt', 'a').write(open('out.txt').read())",
    )
    return pipe


def assert_old_or_new(workspace, raw):
    files = [text(workspace, path) for path in ("copy.txt", "out.txt", "two.txt")]
    assert files == [raw, "half 1", "1half 1"]
    assert not (workspace / f"part-{raw}").exists()
    assert {"out.txt", "two.txt"} <= set(stale(workspace))


def test_a_failure_leaves_each_output_old_or_new(workspace, fragile):
    workspace.write("raw.txt", "word")
    done = refresh(workspace, status=1)
    assert (done["states"]["copy.txt"], done["states"]["two.txt"]) == ("refreshed", "failed")
    assert "ValueError" in done["problems"]
    assert_old_or_new(workspace, "word")
    workspace.write("raw.txt", "2")
    assert "no longer makes it" in refresh(workspace, status=1)["problems"]
    assert (text(workspace, "two.txt"), stale(workspace)) == ("2half 2", ["part-1"])


def test_so_does_ctrl_c(workspace, fragile):
    workspace.write("raw.txt", "wait")
    argv = [workspace.program, "refresh"]
    with subprocess.Popen(argv, cwd=workspace.path, env=workspace.env) as process:
        fragile.read_text()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1
    assert_old_or_new(workspace, "wait")


def test_and_an_interrupt_in_a_notebook(workspace, kernel, fragile):
    workspace.write("raw.txt", "wait")
    request = kernel.submit("%cellgate refresh")
    fragile.read_text()
    kernel.interrupt()
    assert kernel.finish(request).record["state"] == "interrupted"
    assert_old_or_new(workspace, "wait")
    assert kernel.run("print(raw)").ok().stdout == "1\n"


def test_nothing_is_sent_again_unless_told_to(workspace, kernel):
    workspace.write("raw.txt", "1")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        send = f"import socket\nsocket.create_connection({listener.getsockname()}).sendall(b'x')\n"
        run_all(kernel, send + "open('out.txt', 'w').write(open('raw.txt').read())")
        listener.accept()[0].close()
        listener.setblocking(False)
        workspace.write("raw.txt", "2")
        done = refresh(workspace, status=1)
        assert done["states"] == {"out.txt": "skipped"} and "--resend" in done["problems"]
        with pytest.raises(BlockingIOError):
            listener.accept()
        refresh(workspace, "--resend")
        listener.accept()[0].close()
    assert text(workspace, "out.txt") == "2"


def test_policy_hand_edits_and_trust(workspace, kernel):
    workspace.write("raw.txt", "1")
    copy = "open('{}', 'w').write(open('{}').read())"
    run_all(kernel, copy.format("never.txt", "raw.txt"), cellgate={"replay_policy": "never"})
    run_all(kernel, copy.format("after.txt", "never.txt"), copy.format("mine.txt", "raw.txt"))
    kernel.shutdown()
    workspace.write("raw.txt", "2")
    workspace.write("mine.txt", "by hand")
    done = refresh(workspace, status=1)
    assert set(done["states"].values()) == {"skipped"} and done["ran"] == []

    clone = shutil.copytree(workspace.path, workspace.outside / "clone")
    assert "--trust" in workspace.cli("refresh", "mine.txt", "--force", cwd=clone, status=1).stderr
    assert (clone / "mine.txt").read_text() == "by hand"
    refresh(workspace, "mine.txt", "--force", "--trust", cwd=clone)
    assert ((clone / "mine.txt").read_text(), text(workspace, "mine.txt")) == ("2", "by hand")
    assert refresh(workspace, "--force", status=1)["states"]["never.txt"] == "skipped"


@pytest.mark.parametrize("by_agent", [False, True])
def test_an_agents_cell_stays_in_the_sandbox(workspace, by_agent):
    agent = workspace.start(agent=True)
    workspace.write("raw.txt", "1")
    look = "import glob\nmay = glob.glob('.cellgate/*')\n"
    run_all(agent, look + "open('out.txt', 'w').write(open('raw.txt').read() + str(bool(may)))")
    for raw in "23":
        workspace.write("raw.txt", raw)
        run_all(agent, "%cellgate refresh") if by_agent else refresh(workspace)
        assert text(workspace, "out.txt") == f"{raw}False"
    assert agent.run("%cellgate refresh --force").status == "error"


def test_it_uses_the_interpreter_and_search_path_of_the_time(workspace):
    venv = workspace.outside / "venv"
    workspace.execute(sys.executable, "-m", "venv", "--without-pip", venv)
    workspace.write("lib/mine.py", "")
    workspace.write("raw.txt", "1")
    kernel = workspace.start(python=venv / "bin/python", env={"PYTHONPATH": workspace / "lib"})
    run_all(kernel, "import sys, mine\nopen('o', 'w').write(sys.prefix + open('raw.txt').read())")
    kernel.shutdown()
    workspace.write("raw.txt", "2")
    refresh(workspace)
    assert text(workspace, "o") == f"{venv}2"
    shutil.rmtree(venv)
    workspace.write("raw.txt", "3")
    assert "--python" in refresh(workspace, status=1)["problems"]
    refresh(workspace, "--python", sys.executable)
    assert text(workspace, "o") == f"{sys.prefix}3"
