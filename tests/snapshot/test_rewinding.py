"""%cellgate undo, redo and variables."""

import re

import pytest
from saving import command, crash, holds, recover, run_all, undo, variables


def test_undo_takes_back_variables_and_files_and_redo_returns_them(workspace, kernel):
    workspace.write("data.csv", "a\nb\nc\n")
    cells = run_all(
        kernel,
        "df = open('data.csv').read().split(); beside = [1]; gone = 2; marks = [id(beside)]",
        "df = df[:1]; fresh = 1; del gone\n"
        "open('data.csv', 'w').write('a'); open('new', 'w').close()",
        "print(df, beside)",
    )
    changes = {"df": "restored", "gone": "restored", "fresh": "removed"}
    changes |= {"data.csv": "restored", "new": "removed"}
    assert undo(kernel, "--dry-run")["changes"] == changes
    holds(kernel, "df == ['a']")
    report = undo(kernel)
    assert (report["cell_id"], report["changes"], report["notices"]) == (cells[1], changes, [])
    holds(kernel, "(df, gone, marks) == (['a', 'b', 'c'], 2, [id(beside)])", "'fresh' not in dir()")
    assert (workspace / "data.csv").read_text() == "a\nb\nc\n" and not (workspace / "new").exists()

    assert re.match(rf"Redid cell \[2\] .*{cells[1]}", kernel.run("%cellgate redo").ok().stdout)
    holds(kernel, "(df, fresh) == (['a'], 1) and 'gone' not in dir()")
    assert (workspace / "data.csv").read_text() == "a" and (workspace / "new").exists()
    assert "no undo to reverse" in kernel.run("%cellgate redo").stderr
    assert workspace.cli("check").returncode == 0


def test_again_goes_further_back_and_a_change_ends_the_redos(kernel):
    run_all(kernel, "x = [0]", "x.append(1)", "x.append(2)", "x.append(3)")
    for verb, size in [
        ("undo", 3),
        ("undo", 2),
        ("redo", 3),
        ("undo", 2),
        ("undo", 1),
        ("redo", 2),
    ]:
        undo(kernel, verb=verb)
        holds(kernel, f"x == list(range({size}))")
    run_all(kernel, "x.append(9)")
    assert "changed things since" in kernel.run("%cellgate redo").stderr
    for size in (2, 1):
        undo(kernel)
        holds(kernel, f"x == list(range({size}))")
    assert undo(kernel)["changes"] == {"x": "removed"}
    assert "no cell of this kernel" in kernel.run("%cellgate undo").stderr


def test_a_named_cell_and_each_part_alone(workspace, kernel):
    cells = run_all(kernel, *(f"x = {n}; open('f', 'w').write('{n}')" for n in range(4)))
    assert undo(kernel, "--variables")["changes"] == {"x": "restored"}
    holds(kernel, "x == 2 and open('f').read() == '3'")
    assert undo(kernel, "--files")["changes"] == {"f": "restored"}
    holds(kernel, "x == 2 and open('f').read() == '2'")
    undo(kernel, cells[1])
    holds(kernel, "x == 0 and open('f').read() == '0'")


def test_a_change_that_the_dataflow_misses_is_found_by_content(workspace, kernel):
    run_all(
        kernel,
        "import numpy as np, ctypes\nbig = np.zeros(10**6); other = np.ones(10**6); at = id(other)",
    )
    variables(kernel)
    hidden = kernel.run("ctypes.memset(big.ctypes.data + 8 * 777, 1, 8); other.sum()").ok()
    report = undo(kernel)
    assert (report["cell_id"], report["changes"]) == (hidden.record["cell_id"], {"big": "restored"})
    holds(kernel, "not big.any() and id(other) == at")


def test_in_a_burst_what_was_only_read_stays_the_same_object(kernel):
    run_all(kernel, "import numpy as np")
    variables(kernel)
    cells = ["big = np.arange(10**6)", "print(id(big))", "few = big[:3].copy()"]
    results = [kernel.finish(each).ok() for each in [kernel.submit(code) for code in cells]]
    assert undo(kernel)["changes"] == {"few": "removed"}
    holds(kernel, f"id(big) == {results[1].stdout}")


def test_classes_and_their_other_instances_stay(kernel):
    run_all(
        kernel,
        "import os\nclass P:\n    count = 0\np, q = P(), P()\n"
        "p.x = os.urandom(1); ids = id(P), id(q)",
        "p.x = 2",
    )
    assert undo(kernel)["changes"] == {"p": "restored"}
    holds(kernel, "p.x != 2 and type(p) is P and ids == (id(P), id(q))")
    run_all(kernel, "P.count = 5; P.extra = 1")
    undo(kernel)
    holds(kernel, "q.count == 0 and not hasattr(P, 'extra') and type(q) is P and ids[0] == id(P)")


def test_the_folder_and_random_states_go_back(workspace, kernel):
    workspace.write("sub/a", "")
    run_all(
        kernel, "import os, random", "os.chdir('sub'); os.environ['A'] = 'b'; x = random.random()"
    )
    drawn = kernel.run("x").value
    variables(kernel)
    run_all(kernel, "y = random.random()")
    again = kernel.run("y").value
    undo(kernel)
    assert kernel.run("random.random()").value == again != drawn
    undo(kernel, "2")
    holds(kernel, "os.path.isdir('sub') and 'A' not in os.environ")


def test_an_insert_is_taken_back_and_the_connection_goes_on(workspace, kernel):
    run_all(
        kernel,
        "import sqlite3\ncon = sqlite3.connect('d.db'); con.execute('create table t (n)');",
        "con.execute('insert into t values (1)'); con.commit()",
    )
    undo(kernel)
    run_all(kernel, "con.execute('insert into t values (2)'); con.commit()")
    holds(kernel, "sqlite3.connect('d.db').execute('select * from t').fetchall() == [(2,)]")


def test_it_says_what_it_cannot_take_back(workspace, kernel):
    workspace.write("theirs", "old")
    run_all(
        kernel,
        "import os, socket\nlines = (c for c in 'ab'); open('first', 'w').close()",
        "next(lines); open('theirs', 'w').write('mine'); os.system('true')\n"
        f"open('{workspace.outside}/far', 'w').close()",
    )
    workspace.write("theirs", "edited by hand")
    said = kernel.run("%cellgate undo").ok().stdout
    for part in (
        "lines stays as it is",
        "theirs stays as it is",
        "far is outside",
        "started a process",
    ):
        assert part in said
    assert (workspace / "theirs").read_text() == "edited by hand"


def test_a_failed_undo_changes_nothing(workspace, kernel):
    run_all(
        kernel,
        "import os\nclass Fragile:\n    def __reduce__(self): return os.stat, ('absent',)\n"
        "a, b = Fragile(), [1]; open('f', 'w').write('1')",
        "a = b = 2; c = 3; open('f', 'w').write('2')",
    )
    failed = kernel.run("%cellgate undo")
    assert failed.status == "error" and "nothing was changed, since a cannot" in failed.stderr
    holds(kernel, "(a, b, c, open('f').read()) == (2, 2, 3, '2')")


def test_after_a_crash_and_a_recovery_cells_can_still_be_undone(kernel):
    run_all(kernel, "import os\nx = [os.urandom(2)]; first = x[0]", "x = [1, os.urandom(1)]; y = 2")
    crash(kernel)
    recover(kernel)
    assert undo(kernel)["changes"] == {"x": "restored", "y": "removed"}
    crash(kernel)
    recover(kernel)
    holds(kernel, "x == [first] and 'y' not in dir()")


def test_lineage_follows_the_value_that_came_back(workspace, kernel):
    workspace.write("good", "1")
    workspace.write("bad", "2")
    cells = run_all(kernel, "n = int(open('good').read())", "n += int(open('bad').read())")
    undo(kernel)
    kernel.restart()
    recover(kernel)
    cells += run_all(kernel, "m = n * 2", "open('out', 'w').write(str(m))")
    [why] = workspace.json("why", "out")
    assert [each["path"] for each in why["inputs"]] == ["good"]
    assert [each["cell_id"] for each in why["cells"]] == [cells[0], *cells[2:]]
    [why] = command(kernel, "why --variable m")
    assert [each["cell_id"] for each in why["cells"]] == [cells[0], cells[2]]
    assert workspace.json("reproduce", "out", "--unconfined")[0]["identical"]


def test_variables_tells_type_size_maker_and_staleness(workspace, kernel):
    workspace.write("raw", "abc")
    cells = run_all(
        kernel, "text = open('raw').read() * 1000", "n = len(text); g = (c for c in text)"
    )
    workspace.write("raw", "abcd")
    run_all(kernel, "own = 1")
    listed = variables(kernel)
    assert list(listed) == ["g", "n", "own", "text"]
    assert (listed["text"]["type"], listed["text"]["cell_id"]) == ("str", cells[0])
    assert 3000 <= listed["text"]["size"] < 3100
    assert [(e["saved"], e["stale"]) for e in listed.values()] == [
        (False, True),
        (True, True),
        (True, False),
        (True, True),
    ]
    assert "raw changed" in workspace.cli("variables").stdout


def test_a_terminal_only_shows_the_plan(workspace, kernel):
    run_all(kernel, "x = 1", "x = 2")
    assert "%cellgate undo" in workspace.cli("undo", status=1).stderr
    assert "would be restored: x" in workspace.cli("undo", "--dry-run").stdout


@pytest.mark.needs("bwrap")
def test_an_agents_undo_erases_no_history(workspace):
    agent = workspace.start(agent=True)
    cells = run_all(agent, "x = 1; open('f', 'w').write('1')", "x = 2; open('f', 'w').write('2')")
    undo(agent)
    holds(agent, "x == 1 and open('f').read() == '1'")
    assert set(cells) <= {cell["cell_id"] for cell in workspace.json("log")}
    assert len(workspace.json("versions", "f")) == 3


def test_a_repository_that_was_removed_is_named(workspace, kernel):
    workspace.write("repo/.git/HEAD", "ref")
    workspace.write("repo/a", "a")
    run_all(kernel, "import shutil; shutil.rmtree('repo')")
    assert undo(kernel, "--files")["changes"] == {"repo/.git": "failed", "repo/a": "restored"}
