"""Lost files come back, and `restore` loses nothing itself."""

import contextlib
import os
import random
import sqlite3

import pytest

from support.filing import run, sees, tree

NAMES = [b"plain.txt", b"with space.txt", b"new\nline.txt", b"invalid-\xff\xfe.txt"]
LOSSES = {
    "overwrite": "open(P, 'w').close()",
    "truncate": "os.truncate(P, 3)",
    "append": "with open(P, 'a') as f: f.write('more')",
    "edit": "with open(P, 'r+') as f: f.write('edit')",
    "remove": "os.remove(P)",
    "sed": "subprocess.run(['sed', '-i', '1d', P], check=True)",
    "replace": "open('draft', 'w').close(); os.replace('draft', P)",
    "move-then-overwrite": "os.rename(P, 'moved'); open('moved', 'w').close(); os.remove('moved')",
    "redirect": """subprocess.run(['sh', '-c', 'echo x > "$0"', P], check=True)""",
    "symlink": "os.remove(P); os.symlink('/etc/hostname', P)",
}


@pytest.mark.parametrize("loss", LOSSES)
def test_lost_bytes_come_back(shared_workspace, shared_kernel, loss):
    paths = [loss.encode() + b"/" + name for name in NAMES]
    for path in paths:
        content = b"first line\n" + random.Random(path).randbytes(5000)
        shared_workspace.write(os.fsdecode(path), content).chmod(0o751)
    before = tree(shared_workspace / loss)
    result = run(shared_kernel, f"import os, subprocess\nfor P in {paths}:\n    {LOSSES[loss]}")
    assert result.stderr == ""
    for path in paths:
        assert tree(shared_workspace / loss) != before
        shared_workspace.cli("restore", path)
    assert tree(shared_workspace / loss) == before


def test_rm_r_comes_back_with_links_and_empty_folders(shared_workspace, shared_kernel):
    for name in NAMES:
        shared_workspace.write(os.fsdecode(b"tree/deep/" + name), name)
    (shared_workspace / "tree/empty").mkdir(0o750)
    (shared_workspace / "tree/link").symlink_to("deep/plain.txt")
    before = tree(shared_workspace / "tree")
    result = run(shared_kernel, "import os; os.system('rm -r tree')")
    assert "tree/deep/invalid-\\xff\\xfe.txt" in result.record["files_deleted"]
    assert len(result.record["files_deleted"]) == 5

    shared_workspace.cli("restore", "--dry-run", "tree")
    assert not (shared_workspace / "tree").exists()
    assert "restored tree/link" in shared_workspace.cli("restore", "tree").stdout
    assert tree(shared_workspace / "tree") == before
    assert {line["outcome"] for line in shared_workspace.json("restore", "tree")} == {"unchanged"}
    shared_workspace.cli("check")


def test_versions_and_restoring_one(shared_workspace, shared_kernel):
    path = shared_workspace.write("story.txt", "found")
    cells = [run(shared_kernel, f"open('story.txt', 'w').write({t!r})") for t in ("a", "bb")]
    path.write_text("edited by hand")
    shared_workspace.cli("restore", "story.txt")
    assert path.read_text() == "a"

    versions = shared_workspace.json("versions", "story.txt")
    assert [(v["made_by"], v["size"], v["current"]) for v in versions] == [
        ("found", 5, False),
        ("cell", 1, False),
        ("cell", 2, False),
        ("found", 14, False),
        ("restore", 1, True),
    ]
    assert [v["cell_id"] for v in versions[1:3]] == [cell.record["cell_id"] for cell in cells]
    shared_workspace.cli("restore", "story.txt", "--version", versions[3]["version"])
    assert path.read_text() == "edited by hand"
    shared_workspace.cli("restore", "story.txt", "--version", versions[0]["sha256"][:12])
    assert path.read_text() == "found"
    refusal = shared_workspace.cli("restore", "story.txt", "--version", "0", status=1)
    assert "no version 0" in refusal.stderr


def test_undoing_a_creation_removes_and_keeps_it(shared_workspace, shared_kernel):
    run(shared_kernel, "open('made.txt', 'w').write('made')")
    assert shared_workspace.json("restore", "made.txt")[0]["outcome"] == "removed"
    assert not (shared_workspace / "made.txt").exists()
    (version,) = shared_workspace.json("versions", "made.txt")
    shared_workspace.cli("restore", "made.txt", "--version", version["version"])
    assert (shared_workspace / "made.txt").read_text() == "made"


def test_a_mode_chosen_since_is_kept(shared_workspace, shared_kernel):
    path = shared_workspace.write("private.txt", "old")
    run(shared_kernel, "open('private.txt', 'w').close()")
    path.chmod(0o600)
    shared_workspace.cli("restore", "private.txt")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("old", 0o600)


def test_what_cannot_be_saved_is_not_replaced(shared_workspace, shared_kernel):
    run(shared_kernel, "open('.env', 'w').write('KEY=1')")
    assert "--force" in shared_workspace.cli("restore", ".env", status=1).stderr
    assert (shared_workspace / ".env").exists()
    shared_workspace.cli("restore", ".env", "--force")
    assert not (shared_workspace / ".env").exists()


def test_restore_never_writes_through_a_link(shared_workspace, shared_kernel):
    shared_workspace.write("top/folder/file", "old")
    run(shared_kernel, "import shutil; shutil.rmtree('top')")
    (shared_workspace / "top").mkdir()
    (shared_workspace / "top/folder").symlink_to(shared_workspace.outside)
    shared_workspace.cli("restore", "top/folder/file", status=1)
    shared_workspace.cli("restore", "top")
    assert (shared_workspace / "top/folder/file").read_text() == "old"
    assert list(shared_workspace.outside.iterdir()) == []


def test_nothing_to_undo(shared_workspace, shared_kernel):
    run(shared_kernel, "pass")
    assert "no cell has changed" in shared_workspace.cli("restore", "never", status=1).stderr
    assert "no cell has read" in shared_workspace.cli("versions", "never", status=1).stderr
    shared_workspace.cli("restore", status=2)


def test_in_a_notebook(shared_workspace, shared_kernel):
    path = shared_workspace.write("magic.txt", "old")
    cell = run(shared_kernel, "open('magic.txt', 'w').close()").record["cell_id"]
    (table,) = run(shared_kernel, "%cellgate versions magic.txt").contents("display_data")
    assert cell in table["data"]["text/html"]
    run(shared_kernel, "%cellgate restore magic.txt")
    assert path.read_text() == "old"
    sees(shared_kernel, "pass")


def test_a_running_cell_holds_off_commands_and_exclusive_kernels(workspace):
    plain, exclusive = workspace.start(), workspace.start(exclusive=True)
    run(plain, "open('a', 'w').close()")
    for running, refused in ((plain, exclusive), (exclusive, plain)):
        waiting = running.submit("input()", allow_stdin=True)
        prompt = running.wait_for("input_request", waiting)
        result = refused.run("open('b', 'w').close()")
        assert result.status == "error" and "exclusive" in result.reply["evalue"]
        assert "cellgate" not in result.message["metadata"]
        refusal = workspace.cli(*(["gc"] if running is plain else ["restore", "a"]), status=1)
        running.answer(prompt, "")
        assert running.finish(waiting).record["cell_id"] in refusal.stderr
    assert len(workspace.json("log", "--all")) == 3
    assert (workspace / "a").exists() and not (workspace / "b").exists()


def test_old_bytes_survive_a_killed_gateway(workspace, kernel):
    for name in ("data/overwritten", "data/removed"):
        workspace.write(name, name)
    before = tree(workspace.path)
    code = "import os; open('data/overwritten', 'w').close(); os.remove('data/removed'); input()"
    kernel.wait_for("input_request", kernel.submit(code, allow_stdin=True))
    kernel.kill()
    workspace.cli("restore", "data")
    assert tree(workspace.path) == before
    workspace.cli("check")


def test_a_shared_folder_gets_back_its_group_bit(shared_workspace, shared_kernel):
    folder = shared_workspace.write("team/file", "old").parent
    folder.chmod(0o2775)
    run(shared_kernel, "import shutil; shutil.rmtree('team')")
    shared_workspace.cli("restore", "team")
    assert folder.stat().st_mode & 0o7777 == 0o2775


def test_a_new_folder_that_cannot_go_is_named(workspace, kernel):
    for name in ("repo/file", "repo/.git/HEAD"):
        workspace.write(name, name)
    run(kernel, "import os; os.rename('repo', 'renamed')")
    assert "renamed stays" in workspace.cli("restore", ".").stdout
    assert (workspace / "repo/file").exists() and (workspace / "renamed/.git/HEAD").exists()


def test_a_database_is_not_parted_from_its_log(workspace, kernel):
    def rows():
        with contextlib.closing(sqlite3.connect(workspace / "data/d.db")) as db:
            return db.execute("select * from t").fetchall()

    (workspace / "data").mkdir()
    opening = "import sqlite3; db = sqlite3.connect('data/d.db', isolation_level=None)\n"
    script = "pragma journal_mode=wal; create table t(a); insert into t values (1)"
    run(kernel, opening + f"db.executescript({script!r}); db.close()")
    run(kernel, opening + "db.execute('delete from t')")
    before = tree(workspace / "data")
    for path in ("data/d.db", "data"):
        assert "close the database" in workspace.cli("restore", path, status=1).stderr
        assert tree(workspace / "data") == before
    run(kernel, "db.close()")
    assert rows() == []
    workspace.cli("restore", "data/d.db")
    assert rows() == [(1,)]


def test_restoring_a_new_name_moves_it_back(workspace):
    env = {"CELLGATE_VERSION_LIMIT": "1K"}
    kernel = workspace.start(env=env)
    for name, size in (("raw/large", 2000), ("raw/small", 2), ("raw/.env", 3), ("unrelated", 4)):
        workspace.write(name, "x" * size)
    (workspace / "raw/empty").mkdir(0o700)
    run(kernel, "import os; os.remove('unrelated'); os.rename('raw', 'moved')")
    moved = tree(workspace / "moved")
    workspace.cli("restore", "moved", env=env)
    assert sorted(os.listdir(workspace.path)) == [".cellgate", "raw"]
    (workspace / "raw").rename(workspace / "moved")
    assert tree(workspace / "moved") == moved

    run(kernel, "os.rename('moved/large', 'large')")
    run(kernel, "os.remove('large')")
    workspace.cli("restore", "moved/large", env=env)
    assert tree(workspace / "moved") == moved
    workspace.cli("check")
