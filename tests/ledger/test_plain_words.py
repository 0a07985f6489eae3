"""What someone without the extension reads and types: names of cells and versions, and hints."""

import os
import re
from pathlib import Path

import pytest
from ledgers import eventually

from support import Workspace

NOTEBOOK = "analysis.ipynb"


def said(result):
    return result.stdout + "".join(bundle["text/plain"] + "\n" for bundle in result.displays)


def open_notebook(workspace, name=NOTEBOOK, **options):
    return workspace.start(env={"JPY_SESSION_NAME": workspace / name}, **options)


def cell_id(result):
    return result.ok().record["cell_id"]


@pytest.fixture(scope="module")
def story():
    """Indices and prompts differ, a replay made a variable, and an input has changed since."""
    with Workspace() as workspace:
        workspace.write("other.txt", "")
        workspace.write("in.txt", "4")
        kernel = workspace.kernel = open_notebook(workspace, snapshots="false")
        kernel.run("open('other.txt').close()", silent=True)
        workspace.load = cell_id(kernel.run("# Load\nn = int(open('in.txt').read())"))
        kernel.run("import os; os.abort()")
        workspace.plan = said(kernel.run("%cellgate recover --dry-run").ok())
        kernel.run("%cellgate recover").ok()
        workspace.plot = cell_id(
            kernel.run("# Plot\nwith open('fig.txt', 'w') as f: f.write('*' * n)")
        )
        workspace.write("in.txt", "5")
        yield workspace


def test_every_command_names_a_cell_as_the_notebook_does(story):
    plot = f"analysis.ipynb [5] “Plot” ({story.plot})"
    for command in "why fig.txt", "status", "show last", "versions fig.txt", "impact in.txt":
        assert plot in story.cli(*command.split()).stdout, command
    for command in "restore fig.txt --dry-run", "refresh --dry-run", "variables", "diff [1] [5]":
        assert plot in said(story.kernel.run(f"%cellgate {command}").ok()), command
    assert f"analysis.ipynb [1] “Load” ({story.load})" in story.plan
    assert "n from analysis.ipynb [1] “Load” (run again as c-" in story.cli("why", "fig.txt").stdout
    assert re.search(rf"\[5\] +7 +{story.plot}", story.cli("log").stdout)


def test_a_prompt_names_a_cell_and_a_bare_number_is_still_an_index(story):
    for operand in ["[5]"], ["analysis.ipynb [5]"], ["analysis.ipynb", "[5]"], ["7"]:
        assert story.json("show", *operand)[0]["cell_id"] == story.plot
    assert story.json("why", "[5]")[0]["cell_id"] == story.plot
    assert story.json("show", "5")[0]["execution_count"] == 4
    assert "run cellgate show '[5]'" in story.cli("show", "5").stdout
    assert "is an index" not in story.cli("show", "[5]").stdout
    assert "cellgate log" in story.cli("show", "another.ipynb [5]", status=1).stderr


def test_versions_are_counted_for_each_file(story):
    [version] = story.json("versions", "fig.txt")
    assert version["version"] > 1 and version["number"] == 1
    assert story.cli("why", "fig.txt").stdout.startswith("fig.txt (v1)\n")
    for name in "v1", version["version"]:
        assert story.json("why", "fig.txt", "--version", name)[0]["version"] == version["version"]
    assert "v1" in story.cli("restore", "fig.txt", "--version", "1", status=1).stderr


@pytest.mark.needs("bwrap")
def test_reproduce_is_not_red_and_says_that_the_inputs_are_old(story):
    result = story.kernel.run("%cellgate reproduce fig.txt").ok()
    assert result.stderr == "" and "[2/2] analysis.ipynb [5]" in result.stdout
    assert re.search("identical.*\n.*old inputs.*in.txt changed.*%cellgate refresh", result.stdout)
    assert story.json("reproduce", "fig.txt")[0]["stale"] == ["in.txt changed"]


@pytest.mark.parametrize(
    "command, way_out",
    [
        ("why nothing.txt", "`%cellgate versions .`"),
        ("impact nothing.txt", "`%cellgate versions .`"),
        ("versions nothing.txt", "`%cellgate versions .`"),
        ("diff nothing.txt", "`%cellgate versions .`"),
        ("why in.txt", "`%cellgate impact in.txt`"),
        ("why fig.txt --version v9", "`%cellgate versions fig.txt`"),
        ("why [5] --version v1", "leave out --version"),
        ("restore in.txt", "`%cellgate versions in.txt`"),
        ("show [99]", "`%cellgate log --all`"),
        ("report -o no/such.html", "another file with -o"),
        ("install", "`cellgate install` in a terminal"),
    ],
)
def test_a_refusal_says_what_to_type(story, command, way_out):
    result = story.kernel.run(f"%cellgate {command}")
    assert result.status == "error" and way_out in result.stderr


def test_last_and_prompts_outlive_a_restart(workspace):
    kernel = open_notebook(workspace)
    first, second = (cell_id(kernel.run(f"x = {n}")) for n in (1, 2))
    assert f"Undid analysis.ipynb [2] “x = 2” ({second})" in kernel.run("%cellgate undo [2]").stdout
    kernel.restart()
    open_notebook(workspace, "another.ipynb").run("y = 1").ok()
    assert first in said(kernel.run("%cellgate show [1]").ok())
    assert second in said(kernel.run("%cellgate show last").ok())


def test_vs_code_names_the_notebook_by_its_cells(workspace, kernel):
    uri = "vscode-notebook-cell:/home/ada/my%20plots.ipynb#W1sZmlsZQ%3D%3D"
    made = cell_id(kernel.run("1", metadata={"cellId": uri}))
    assert f"my plots.ipynb [1] “1” ({made})" in workspace.cli("show", "my plots.ipynb [1]").stdout


@pytest.mark.parametrize(
    "language, setup",
    [
        ("python", 'import pathlib; f = pathlib.Path("it\'s #1.txt"); f.touch(); n = 1'),
        pytest.param("r", 'f <- "it\'s #1.txt"; writeLines("", f); n <- 1', marks=pytest.mark.r),
    ],
    ids=["python", "r"],
)
def test_lines_take_variables_comments_and_each_other(workspace, language, setup):
    kernel = workspace.start(language=language)
    kernel.run(setup).ok()
    for word in "$f  # it's a note", "{f}", '"${f}"', '"it\'s #$n.txt"':
        assert "it's #1.txt (v1)" in said(kernel.run(f"%cellgate why {word}").ok()), word
    for word in "'$f'", r"\$f", "$fog":
        assert "written $f" in kernel.run(f"%cellgate why {word}").stderr
    both = said(kernel.run("%cellgate status\n# and\n%cellgate versions $f").ok())
    assert re.search("Nothing is stale.*v1", both, re.S)
    stopped = kernel.run("%cellgate show [99]\n%cellgate status")
    assert stopped.status == "error" and said(stopped) == ""
    assert "cell of its own" in kernel.run("%cellgate undo\n%cellgate undo").error["evalue"]
    assert (workspace / "it's #1.txt").exists()
    for question in "%cellgate?", "?%cellgate", "%cellgate ?":
        assert re.search("^  recover +In a notebook", kernel.run(question).ok().stdout, re.M)
    assert "Usage: %cellgate why" in kernel.run("%cellgate why?").ok().stdout


@pytest.mark.parametrize("restarted_as", ["Untitled.ipynb", NOTEBOOK])
def test_a_renamed_notebook_keeps_its_cells_and_variables(workspace, restarted_as):
    """Older servers give a restarted kernel the first name. The folder is reached by a link."""
    link = workspace.outside / "link"
    link.symlink_to(workspace.path)
    deleted = open_notebook(workspace, link / "Untitled.ipynb")
    unrelated = cell_id(deleted.run("z = 0"))
    deleted.shutdown()
    workspace.write("Untitled.ipynb", "{}")
    kernel = open_notebook(workspace, link / "Untitled.ipynb")
    before = cell_id(kernel.run("x = 41"))
    (workspace / "Untitled.ipynb").rename(workspace / NOTEBOOK)
    after = cell_id(kernel.run("y = 1"))
    logged = workspace.json("log", "--notebook", NOTEBOOK)
    assert [cell["cell_id"] for cell in logged] == [before, after]
    assert workspace.cli("show", unrelated).stdout.startswith("Untitled.ipynb [1]")
    kernel.shutdown()
    kernel = open_notebook(workspace, link / restarted_as)
    kernel.run("%cellgate recover").ok()
    assert kernel.run("x + y").value == "42"
    workspace.write(".Trash/files/note", "")
    (workspace / NOTEBOOK).rename(workspace / ".Trash/files/binned.ipynb")
    assert "analysis.ipynb [2]" in said(kernel.run("%cellgate show last").ok())


def run_and_leave(workspace, kernel):
    """A page that is closed in the middle of a cell, with another one queued."""
    os.mkfifo(workspace / "signal")
    page = kernel.connect()
    running = page.submit("print('seen', flush=True); open('signal').read(); print('missed')")
    queued = page.submit("pass")
    page.wait_for_text("seen", running)
    kernel.wait_for_text("seen", running)
    return page, queued


def test_a_page_that_is_opened_later_hears_that_the_output_is_safe(workspace):
    workspace.write(NOTEBOOK, "{}")
    kernel = open_notebook(workspace)
    _, queued = run_and_leave(workspace, kernel)
    (workspace / "signal").write_text("")
    assert "stream" not in [message["msg_type"] for message in kernel.wait_idle(queued)]

    assert kernel.connect().run("1 + 1;", allow_stdin=False).outputs == []
    page = kernel.connect()
    hint = page.run("pass").stderr
    assert hint.endswith("All of it is kept. To see it, run %cellgate show [1]\n")
    assert "missed" in said(page.run("%cellgate show [1]").ok()).rsplit("seen")[-1]
    assert page.run("pass").outputs == []

    with_extension = kernel.connect()
    question = {"comm_id": "cellgate", "data": {"words": ["view", "place"]}}
    with_extension.wait_for("comm_msg", with_extension.send("comm_msg", question))
    assert with_extension.run("pass").outputs == []
    workspace.write(NOTEBOOK, "{ }")
    assert kernel.connect().run("pass").outputs == []


def test_the_hint_outlives_the_kernel_but_a_restart_gives_none(workspace):
    workspace.write(NOTEBOOK, "{}")
    kernel = open_notebook(workspace)
    kernel.run("print('on the page')")
    kernel.restart()
    assert kernel.connect().run("pass").outputs == []
    unsaved = cell_id(kernel.run("print('never saved')"))
    kernel.shutdown()
    assert f"%cellgate show {unsaved}" in open_notebook(workspace).run("pass").stderr


def test_a_client_with_no_notebook_hears_of_a_reply_that_found_nobody(workspace, kernel):
    page, queued = run_and_leave(workspace, kernel)
    shell = f" {kernel.manager.ip}-{kernel.manager.shell_port}\n"
    sockets = Path("/proc/net/unix")
    connected = sockets.read_text().count(shell)
    page.disconnect()
    # ZeroMQ closes both ends on threads of its own, and until then takes a reply for delivered.
    eventually(lambda: sockets.read_text().count(shell) < connected)
    kernel.request("kernel_info_request", channel="control")
    (workspace / "signal").write_text("")
    kernel.wait_idle(queued)
    assert "%cellgate show [1]" in kernel.run("pass").stderr
