"""reproduce, and the example that the demo ends with."""

import os
import shutil
import socket
import sqlite3
import sys
from contextlib import closing

import nbformat
import pytest

from support import SOURCE


def snapshot(workspace):
    files = [p for p in workspace.path.rglob("*") if p.is_file() and ".cellgate" not in p.parts]
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


@pytest.mark.r
def test_the_messy_example(workspace):
    shutil.copytree(SOURCE / "docs/examples/hives", workspace.path, dirs_exist_ok=True)
    needed, count = [], 0
    for name in ("clean.ipynb", "plot.ipynb"):
        kernel = workspace.start(env={"JPY_SESSION_NAME": name})
        for cell in nbformat.read(workspace / name, 4).cells:
            tags = cell.metadata.get("tags", [])
            result = kernel.run(cell.source)
            assert (result.status == "error") == ("raises-exception" in tags), result
            needed += [cell.source] if "needed" in tags else []
            count += 1
        kernel.shutdown()
    assert count == 30

    [answer] = workspace.json("why", "results/gain.png")
    assert [cell["code"] for cell in answer["cells"]] == needed
    assert [i["path"] for i in answer["inputs"]] == ["data/scales.csv", "data/weather.csv"]
    assert (answer["also_read"], answer["uncertain"]) == ([], False)

    shutil.copytree(workspace / "data", workspace.outside / "data")
    script = workspace.cli("why", "results/gain.png", "--script").stdout
    workspace.execute(sys.executable, "-c", script, cwd=workspace.outside)
    fit = "results/fit.csv"
    assert (workspace.outside / fit).read_bytes() == (workspace / fit).read_bytes()
    assert (workspace.outside / "results/gain.png").exists()

    workspace.write("data/scales.csv", "Hive,Week,Grams\n")
    stale = [line["path"] for line in workspace.json("status")]
    assert stale == ["results/gains.csv", "results/fit.csv", "results/gain.png"]
    [result] = workspace.json("reproduce", "results/gain.png")
    assert (result["identical"], result["cells_run"]) == (True, len(needed))
    assert result["differences"] == result["packages"] == []


def test_it_runs_on_the_recorded_inputs_and_changes_nothing_real(workspace, pipeline):
    workspace.write("raw.txt", "edited")
    (workspace / "clean.txt").unlink()
    files, log = snapshot(workspace), workspace.json("log", "--all")
    done = workspace.cli("reproduce", "total.txt")
    assert "total.txt is identical" in done.stdout
    assert "[1/6]" in done.stderr and "[6/6]" in done.stderr
    assert (snapshot(workspace), workspace.json("log", "--all")) == (files, log)
    assert not list((workspace.root / "tmp").glob("cellgate-reproduce-*"))


def test_it_repeats_no_upload_and_no_write_elsewhere(workspace, kernel):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        kernel.run(
            f"""
import contextlib, socket
with contextlib.suppress(OSError), socket.create_connection({listener.getsockname()}) as peer:
    peer.sendall(b"upload")
with contextlib.suppress(OSError), open("{workspace.outside}/log", "a") as log:
    log.write("once")
open("{workspace.path}/out.txt", "a").write("by its absolute path")
"""
        ).ok()
        listener.accept()[0].close()
        files = snapshot(workspace)
        assert workspace.json("reproduce", "out.txt")[0]["identical"]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (workspace.outside / "log").read_text() == "once"
    assert snapshot(workspace) == files


def test_folders_links_failures_and_magics_are_as_they_were(workspace):
    (workspace.outside / "far.txt").write_text("far")
    workspace.write("notes/old.tmp", "")
    workspace.write("data/1.txt", "one")
    (workspace / "notes/shared").symlink_to(workspace.outside)
    (workspace / ".git").mkdir()
    kernel = workspace.start(cwd="notes")
    kernel.run("import os; os.mkdir('by_another')").ok()
    kernel.run(
        "import glob, os\nassert os.path.isdir('../.git')\n"
        "names = glob.glob('../data/*')\nos.mkdir('own')"
    ).ok()
    kernel.run("text = open('shared/far.txt').read()\nraise ValueError\ntext = ''")
    kernel.run("lines = !cat {names[0]}\nos.remove('old.tmp')").ok()
    kernel.run("%%writefile own/draft.txt\nhello").ok()
    kernel.run(
        "host.save_artifact('own/draft.txt')\n"
        "open('by_another/out', 'x').write(text + lines[0] + open('own/draft.txt').read())"
    ).ok()
    [result] = workspace.json("reproduce", "by_another/out", cwd="notes")
    assert (result["identical"], result["cells_run"], result["differences"]) == (True, 5, [])

    (workspace.outside / "far.txt").write_text("changed")
    [result] = workspace.json("reproduce", "notes/by_another/out", status=1)
    assert "far.txt is outside the workspace" in result["differences"][0]


def test_python_starts_as_it_did(workspace):
    workspace.write("lib/sitecustomize.py", "import builtins; builtins.EARLY = 'early'")
    workspace.write("lib/words.py", "ALL = {str(n) for n in range(50)}")
    kernel = workspace.start(env={"PYTHONPATH": workspace / "lib"})
    kernel.run("import words\nopen('out.txt', 'w').write(EARLY + str(words.ALL))").ok()
    assert kernel.run("import os; 'PYTHONHASHSEED' in os.environ").value == "False"
    shutil.rmtree(workspace / "lib")
    assert workspace.json("reproduce", "out.txt")[0]["identical"]


@pytest.mark.r
def test_r_starts_as_it_did(workspace):
    workspace.write(".Rprofile", "source('renv/activate.R')\n")
    workspace.write("renv/activate.R", ".libPaths('renv/library'); greeting <- 'then'\n")
    workspace.write("renv/library/own/DESCRIPTION", "Package: own\nVersion: 1.0\n")
    workspace.write("renv/library/own/Meta/package.rds", "")
    kernel = workspace.start(language="r")
    written = kernel.run("writeLines(c(greeting, dir(.libPaths()[1])), 'out.txt')").ok()
    assert written.record["files_read"] == []
    assert (workspace / "out.txt").read_text() == "then\nown\n"
    workspace.write("renv/activate.R", "greeting <- 'now'\n")
    assert workspace.json("reproduce", "out.txt")[0]["identical"]


@pytest.mark.r
def test_a_plot_that_was_only_shown_leaves_no_trace_in_a_saved_one(workspace):
    kernel = workspace.start(language="r")
    kernel.run("library(ggplot2); p <- ggplot(cars, aes(speed, dist))").ok()
    assert kernel.run("p").ok().record["figures"]
    kernel.run("ggsave('p.png', p, width = 3, height = 2)").ok()
    [result] = workspace.json("reproduce", "p.png")
    assert (result["identical"], result["cells_run"]) == (True, 2)


def test_a_difference_is_explained(workspace, kernel):
    kernel.run("import random\nopen('out.txt', 'w').write(str(random.random()))").ok()
    workspace.cli("reproduce", "out.txt", status=1)
    kernel.shutdown()
    with closing(sqlite3.connect(workspace / ".cellgate/ledger.db")) as ledger, ledger:
        ledger.execute(
            "UPDATE generations SET environment = json_set(environment, '$.packages.pytest', '0.1')"
        )
    [result] = workspace.json("reproduce", "out.txt", "--keep", status=1)
    assert not result["identical"] and result["reproduced_sha256"] not in (None, result["sha256"])
    assert any("randomness" in line for line in result["differences"])
    assert result["packages"] == [
        {"language": "python", "name": "pytest", "recorded": "0.1", "now": pytest.__version__}
    ]
    assert os.listdir(result["scratch"]) == ["out.txt"]


def test_a_module_is_an_input_whichever_cell_loaded_it(workspace, kernel):
    sources = {"low": "A = 1", "high": "from low import A\nimport side", "side": "B = 2"}
    for name, source in {**sources, "late": "C = 3", "other": ""}.items():
        workspace.write(f"{name}.py", source)
    for code in ("import other", "import low", "import high", "import side"):
        kernel.run(code).ok()
    kernel.run("def c():\n import late\n return late.C\nc()").ok()
    kernel.run("def d():\n import late\n return late.C").ok()
    kernel.run("open('out.txt', 'w').write(str(side.B + d()))").ok()
    [answer] = workspace.json("why", "out.txt")
    assert sorted(line["path"] for line in answer["inputs"]) == ["late.py", "side.py"]
    assert sorted(line["path"] for line in answer["also_read"]) == ["high.py", "low.py"]
    assert workspace.json("reproduce", "out.txt")[0]["identical"]


def test_autoreload_brings_in_the_edited_module(workspace, kernel):
    workspace.write("own.py", "def word(): return 'old'")
    for code in ("%load_ext autoreload", "%autoreload 2", "from own import word", "word()"):
        kernel.run(code).ok()
    workspace.write("own.py", "def word(): return 'edited'")
    kernel.run("1").ok()
    kernel.run("open('out.txt', 'w').write(word())").ok()
    assert (workspace / "out.txt").read_text() == "edited"
    assert workspace.json("reproduce", "out.txt")[0]["identical"]


def test_a_replay_that_fails_says_how(workspace):
    kernel = workspace.start(env={"ONLY_THEN": "x"})
    kernel.run("import os\nopen('out.txt', 'w').write(os.environ['ONLY_THEN'])").ok()
    assert "KeyError" in workspace.cli("reproduce", "out.txt", status=1).stdout


def test_a_version_that_was_not_kept_is_named(workspace):
    workspace.write("big.txt", "x" * 5000)
    kernel = workspace.start(version_limit="1K")
    kernel.run("open('out.txt', 'w').write(open('big.txt').read() * 2)").ok()
    assert workspace.json("reproduce", "out.txt")[0]["identical"], "both are still in place"
    workspace.write("big.txt", "y" * 5001)
    [result] = workspace.json("reproduce", "out.txt", status=1)
    assert result["cells_run"] == 0 and result["missing"][0].startswith("big.txt (v1)")


def test_refusals_and_what_overrides_them(workspace, kernel):
    kernel.run("a = 'x'", cellgate={"replay_policy": "never"}).ok()
    kernel.run("open('never.txt', 'w').write(a)").ok()
    kernel.run("open('plain.txt', 'w').write('x')").ok()
    kernel.run("open('agent.txt', 'w').write('x')", cellgate={"origin": "agent"}).ok()
    files = snapshot(workspace)

    [refused] = workspace.json("reproduce", "never.txt", status=1)
    assert not refused["identical"] and "never" in refused["refused"]
    workspace.cli("reproduce", "never.txt", "--unconfined")

    bare = {"PATH": "/nonexistent"}
    assert "bubblewrap" in workspace.cli("reproduce", "plain.txt", env=bare, status=1).stderr
    workspace.cli("reproduce", "plain.txt", "--unconfined", env=bare)

    assert "agent" in workspace.cli("reproduce", "agent.txt", "--unconfined", status=1).stderr
    assert "identical" in kernel.run("%cellgate reproduce agent.txt").ok().stdout
    assert snapshot(workspace) == files


def test_a_copied_ledger_needs_trust(workspace, kernel, pipeline):
    kernel.shutdown()
    clone = shutil.copytree(workspace.path, workspace.outside / "clone")
    assert "--trust" in workspace.cli("reproduce", "total.txt", cwd=clone, status=1).stderr
    workspace.cli("reproduce", "total.txt", "--trust", cwd=clone)

    visitor = workspace.start(cwd=clone)
    refused = visitor.run("%cellgate recover")
    assert refused.status == "error" and "--trust" in refused.stderr
    assert visitor.run("total").status == "error"
    visitor.run("%cellgate recover --trust").ok()
    assert visitor.run("total").value == "6"
