"""Lost files come back, and `restore` loses nothing itself."""

import contextlib
import os
import random
import re
import sqlite3
import sys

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
    done = workspace.cli("restore", ".", status=1)
    assert "renamed stays" in done.stdout and "cannot restore repo/.git" in done.stderr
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


def write(kernel, name, text):
    return run(kernel, f"with open({name!r}, 'w') as f: f.write({text!r})").record["cell_id"]


REWRITES = {
    "in place": "with open(P, 'w') as f: f.write('oops')",
    "by rename": "with open('draft', 'w') as f: f.write('oops')\nos.replace('draft', P)",
    "by a child": "os.system(f'printf oops > \"{P}\"')",
    "with its folder": "shutil.rmtree(D); os.mkdir(D)\nwith open(P, 'w') as f: f.write('oops')",
}


@pytest.mark.parametrize("asked", ["file", "folder"])
@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_write_that_changed_nothing_is_skipped(shared_workspace, shared_kernel, rewrite, asked):
    folder = f"{rewrite} {asked}"
    path = shared_workspace.write(f"{folder}/f.csv", "precious")
    code = f"import os, shutil\nD = {folder!r}; P = D + '/f.csv'\n{REWRITES[rewrite]}"
    first, *_ = (run(shared_kernel, code).record["cell_id"] for _ in range(3))
    printed = shared_workspace.cli("restore", path if asked == "file" else folder).stdout
    assert path.read_text() == "precious"
    assert first in printed and "2 later writes changed nothing" in printed


def test_older_versions_are_named_and_reached(workspace, kernel):
    path = workspace.write("f.csv", "found")
    cells = [write(kernel, "f.csv", text) for text in ("a", "a", "bb")]
    assert re.sub(" “.*?”", "", workspace.cli("restore", "f.csv").stdout) == (
        f"Undoing what cell [3] ({cells[2]}) did to f.csv:\n"
        f"restored f.csv (v3, 1 B, written by cell [2] ({cells[1]})) "
        "in place of 2 B, kept as v4\n"
        "Older states of f.csv:\n"
        "  --back 2  v1, 5 B\n"
    )
    again = workspace.cli("restore", "f.csv").stdout
    assert "nothing changed: f.csv already holds v3, 1 B" in again and "--back 2" in again
    assert path.read_text() == "a"
    workspace.cli("restore", "f.csv", "--back", 2, "--dry-run")
    assert path.read_text() == "a"
    [line] = workspace.json("restore", "f.csv", "--back", 2)
    assert (line["version"], line["size"], line["replaced"], line["older"]) == (1, 5, 5, 0)
    assert workspace.json("restore", "f.csv", "--back", 2)[0]["outcome"] == "unchanged"
    assert path.read_text() == "found"

    assert "--back 2" in workspace.cli("restore", "f.csv", "--back", 3, status=1).stderr
    for wrong in (["0"], ["two"], ["1", "--version", "1"]):
        workspace.cli("restore", "f.csv", "--back", *wrong, status=2)
    assert path.read_text() == "found"


def test_a_mistake_that_is_made_again_after_a_restore_is_one_state(workspace, kernel):
    workspace.write("f.csv", "found")
    for _ in range(2):
        write(kernel, "f.csv", "oops")
        assert workspace.json("restore", "f.csv")[0]["older"] == 0


def test_a_folder_that_was_made_anew_goes_back_to_the_old_one(workspace, kernel):
    for name in ("a.csv", "deep/b.csv"):
        workspace.write(f"data/raw/{name}", name)
    before = tree(workspace / "data")
    cell = run(kernel, "import os, shutil; shutil.rmtree('data/raw')").record["cell_id"]
    run(kernel, "os.mkdir('data/raw'); open('data/raw/new.csv', 'w').close()")
    printed = workspace.cli("restore", "data/raw").stdout
    assert "removed the folder data/raw" in printed
    assert re.search(f"--back 2  as before cell .*{cell}. at .*, which removed 2 files", printed)
    workspace.cli("restore", "data/raw", "--back", 2)
    assert tree(workspace / "data") == before


@pytest.mark.parametrize("seed", range(3))
def test_every_state_of_a_folder_is_reached_in_any_order(workspace, seed):
    chance = random.Random(seed)
    kernel = workspace.start()
    workspace.write("d/a", "found")
    states = [tree(workspace / "d")]
    names = ["d/a", "d/b", "d/sub", "d/sub/c", "d/sub/a"]
    while len(states) < 12:
        one, other = chance.sample(names, 2)
        commands = [f"echo {len(states)} > {one}", f"rm -r {one}", f"mv -T {one} {other}"]
        commands += ["mkdir d/sub", f"cp {one} draft && mv -T draft {one}", f"ln -sT x {one}"]
        command = chance.choice(commands + commands[:1])
        run(kernel, f"import os; os.system({command!r})")
        if (now := tree(workspace / "d")) != states[-1]:
            states.append(now)
    for back in chance.sample(range(1, len(states)), len(states) - 1):
        workspace.cli("restore", "d", "--back", back)
        assert tree(workspace / "d") == states[-1 - back], back
    workspace.cli("check")


def test_a_file_too_large_to_keep_goes_back_through_several_names(workspace):
    env = {"CELLGATE_VERSION_LIMIT": "1K"}
    kernel = workspace.start(env=env)
    cell = write(kernel, "a", "x" * 2000)
    run(kernel, "import os; os.rename('a', 'b')")
    run(kernel, "os.rename('b', 'c')")
    workspace.cli("restore", ".", "--back", 2, env=env)
    assert sorted(os.listdir(workspace.path)) == [".cellgate", "a"]
    assert workspace.json("why", "a")[0]["cell_id"] == cell
    run(kernel, "os.remove('a')")
    workspace.cli("restore", "a", env=env)
    assert (workspace / "a").read_text() == "x" * 2000
    assert workspace.json("why", "a")[0]["cell_id"] == cell


def failures(workspace, path):
    lines = workspace.json("restore", path, status=1)
    return {line["path"] for line in lines if line["outcome"] == "failed"}


@pytest.mark.needs("git")
@pytest.mark.parametrize(
    "removal", ["shutil.rmtree('repo')", "os.system('rm -rf repo')", "shutil.move('repo', '../')"]
)
def test_what_a_removed_tree_comes_back_without_is_named(workspace, removal):
    kernel = workspace.start(ignore="*.log")
    for name in ("code.py", "run.log", "__pycache__/code.pyc", "web/node_modules/a/index.js"):
        workspace.write(f"repo/{name}", name)
    workspace.execute("git", "init", "repo")
    run(kernel, f"import os, shutil; {removal}")
    assert failures(workspace, "repo") == {"repo/.git", "repo/run.log", "repo/web/node_modules"}
    assert (workspace / "repo/code.py").read_text() == "code.py"
    assert "cannot restore repo/.git" in workspace.cli("restore", "repo/.git/HEAD", status=1).stderr


@pytest.mark.needs("git")
def test_a_repository_that_was_made_anew_is_named_and_one_that_stayed_is_not(workspace, kernel):
    workspace.execute("git", "init", "repo")
    run(kernel, "import os; os.system('rmdir repo/.git; touch repo/new')")
    workspace.cli("restore", "repo")
    run(kernel, "os.system('rm -rf repo; git init -q repo')")
    assert failures(workspace, "repo") == {"repo/.git"}


def test_a_removed_virtual_environment_is_not_called_restored(workspace, kernel):
    workspace.execute(sys.executable, "-m", "venv", "--without-pip", "env")
    before = tree(workspace / "env")
    run(kernel, "import shutil; shutil.rmtree('env')")
    named = [os.fsencode(workspace / path) for path in failures(workspace, "env")]
    missing = before.keys() - tree(workspace / "env").keys()
    assert missing and all(path.startswith(tuple(named)) for path in missing)
    assert set(named) <= missing


@pytest.mark.needs("git")
def test_what_a_cell_made_and_removed_itself_is_not_missed(workspace):
    kernel = workspace.start(ignore="*.log")
    workspace.write("d/old.log", "")
    command = "git init -q d/clone; git init -q d; rm -rf d/clone d/.git d/old.log; touch d/new"
    run(kernel, f"import os; os.system({command!r})")
    assert [line["path"] for line in workspace.json("restore", "d")] == ["d/new"]


@pytest.mark.parametrize(
    "command", ["report", "export", "why 1 --script", "why 1 --notebook", "why 1 --dot"]
)
def test_what_an_output_option_replaces_comes_back(shared_workspace, shared_kernel, command):
    name = f"{command.split()[-1].strip('-')}.csv"
    path = shared_workspace.write(name, "precious")
    run(shared_kernel, "pass")
    run(shared_kernel, f"%cellgate {command.replace('1', 'last')} -o {name}")
    assert path.read_text() != "precious"
    assert [v["made_by"] for v in shared_workspace.json("versions", name)] == ["found", "command"]
    assert "a command's -o" in shared_workspace.cli("restore", name).stdout
    assert path.read_text() == "precious"
    shared_workspace.cli("check")


def test_an_output_option_spares_what_it_cannot_save(workspace, kernel):
    write(kernel, "result.txt", "made")
    large = workspace.write("large.csv", "x" * 2000)
    workspace.cli("export", "-o", "large.csv", "--set", "version_limit=1K")
    workspace.cli("restore", "large.csv")
    assert large.read_text() == "x" * 2000
    secret = workspace.write("key.pem", "secret")
    assert "credential" in workspace.cli("export", "-o", "key.pem", status=1).stderr
    assert secret.read_text() == "secret" and not list(workspace.path.glob(".cellgate-*"))
    workspace.cli("export", "-o", "result.txt")
    assert "no recorded cell wrote" in workspace.cli("why", "result.txt", status=1).stderr


def test_why_names_the_maker_of_restored_bytes(workspace, kernel):
    path = workspace.write("f.csv", "found")
    workspace.write("in.txt", "1")
    first = write(kernel, "f.csv", "first")
    run(kernel, "with open('f.csv', 'w') as f: f.write(open('in.txt').read())")
    workspace.write("in.txt", "2")
    workspace.cli("restore", "f.csv")
    assert workspace.json("why", "f.csv")[0]["cell_id"] == first
    workspace.cli("restore", "f.csv", "--back", 2)
    for _ in range(2):
        assert "f.csv is an input" in workspace.cli("why", "f.csv", status=1).stderr
        assert workspace.json("status") == workspace.json("impact", "in.txt") == []
        path.write_text("edited by hand")
        run(kernel, "open('f.csv').close()")
