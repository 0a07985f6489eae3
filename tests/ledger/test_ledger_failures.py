"""No cell runs unrecorded in silence, and a ledger that cannot be trusted is not written."""

import resource
import shutil
import time

import pytest
from ledgers import (
    cell_id,
    codes,
    connect,
    database,
    eventually,
    output_of,
    said,
    sql,
    states,
)

pytestmark = pytest.mark.debian

AGENT = {"origin": "agent"}
TOUCH = "open('ran', 'w').close()"


def limit_file_size(kernel, size):
    resource.prlimit(kernel.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


LINKING = [
    "cp -al .cellgate copy",
    "ln .cellgate/ledger.db a; ln .cellgate/ledger.db-shm b; cat a b > /dev/null",
]


@pytest.mark.parametrize("line", LINKING, ids=["tree", "files"])
def test_another_name_for_the_database_costs_the_kernel_no_lock(workspace, start, line):
    kernel = start()
    code = f"import os; assert os.system({line!r}) == 0"
    kernel.run(code).ok()
    for later in ("1", "2"):
        codes(workspace)  # the last to close a database removes its WAL
        assert kernel.run(later).ok().stderr == ""
    assert codes(workspace) == [code, "1", "2"]
    workspace.cli("check")


def test_a_file_size_limit_warns_people_refuses_agents_and_loses_nothing(workspace, start):
    kernel = start()
    kernel.run("x = 41").ok()
    limit_file_size(kernel, 1)
    person = kernel.run("print(x + 1)").ok()
    assert person.stdout == "42\n" and "file size limit" in person.stderr
    agent = kernel.run(TOUCH, cellgate=AGENT)
    assert agent.state == "record_failed" and "file size limit" in said(agent)
    assert not (workspace / "ran").exists()

    limit_file_size(kernel, resource.RLIM_INFINITY)
    eventually(lambda: states(workspace) == ["completed", "completed", "record_failed"])
    assert output_of(workspace, person).endswith("\n42\n")
    assert kernel.run("1", cellgate=AGENT).ok().stderr == ""
    assert workspace.json("check")[0]["gaps"] == []


def test_a_full_wal_is_folded_in_before_a_cell_is_refused(workspace, start):
    kernel = start(on_record_failure="refuse")
    kernel.run("1").ok()
    limit_file_size(kernel, 500_000)
    for _ in range(100):
        kernel.run("1").ok()


@pytest.mark.needs("bwrap")
def test_a_full_disk_loses_nothing(workspace, bare_python):
    """The gateway's own view of a small tmpfs is the only one, so it is asked with %cellgate."""
    disk = workspace.outside
    small = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--size", "4000000"]
    argv = workspace.kernel_argv(python=bare_python, ledger=disk / "ledger")
    kernel = workspace.start(argv=[*small, "--tmpfs", disk, *argv])
    filler = str(disk / "filler")
    kernel.run("import os").ok()
    kernel.run(f"os.system('cat /dev/zero > {filler}')").ok()
    printing = kernel.run("print('x' * 500_000)").ok()
    assert "is full" in printing.stderr
    assert "is full" in said(kernel.run(TOUCH, cellgate=AGENT))
    kernel.run(f"os.remove({filler!r})").ok()
    assert kernel.run("1").ok().stderr == ""
    assert kernel.run(f"%cellgate show {cell_id(printing)} --raw").stdout.count("x" * 1000) == 500
    assert '"cells":8,"problems":[],"gaps":[]' in kernel.run("%cellgate check --json").stdout


def test_output_that_cannot_wait_is_marked_where_it_was(workspace, start):
    kernel = start(live_output_limit=100)
    kernel.run("1").ok()
    limit_file_size(kernel, 1)
    flood = kernel.run("for _ in range(400): print('x' * 100_000)").ok()
    limit_file_size(kernel, resource.RLIM_INFINITY)
    kernel.run("1").ok()
    kept = output_of(workspace, flood)
    assert 10_000_000 < kept.count("x") < 18_000_000 and "output is missing here" in kept
    workspace.cli("check")


def test_a_kernel_that_dies_with_a_backlog_leaves_a_gap(workspace, start):
    kernel = start()
    kernel.run("1").ok()
    limit_file_size(kernel, 1)
    kernel.run("2").ok()
    kernel.kill()
    assert "any cells from 2 on are missing" in workspace.cli("log").stdout
    assert workspace.json("sessions")[0]["gaps"][0]["cause"] == "unwritten"


def test_a_held_lock_is_waited_for_and_then_named(workspace, start):
    kernel = start()
    kernel.run("1").ok()
    with connect(workspace) as holder:
        holder.execute("BEGIN IMMEDIATE")
        waiting = kernel.submit("2")
        kernel.request("kernel_info_request", channel="control").ok()
        holder.execute("ROLLBACK")
        assert kernel.finish(waiting).ok().stderr == ""

        holder.execute("BEGIN IMMEDIATE")
        assert "is locked" in kernel.run("3").ok().stderr
        assert "is locked" in said(kernel.run(TOUCH, cellgate=AGENT))
        assert codes(workspace) == ["1", "2"]
    assert kernel.shutdown() == 0
    assert states(workspace) == ["completed"] * 3 + ["record_failed"]
    assert not (workspace / "ran").exists()


def test_a_lock_that_keeps_changing_hands_is_not_given_up_on(workspace, start):
    kernel = start()
    kernel.run("1").ok()
    with connect(workspace) as holder:
        holder.execute("BEGIN IMMEDIATE")
        waiting = kernel.submit("2")
        # To the waiter this is what other kernels' commits look like, with no moment between them.
        for _ in range(60):
            (workspace / ".cellgate/ledger.db-wal").touch()
            time.sleep(0.1)
    assert kernel.finish(waiting).ok().stderr == ""


def test_a_deleted_ledger_is_made_anew_with_a_warning_and_a_gap(workspace, start):
    kernel = start()
    other = start()
    kernel.run("x = 1").ok()
    shutil.rmtree(workspace / ".cellgate")
    assert "was deleted" in kernel.run("x").ok().stderr
    assert codes(workspace) == ["x"]
    assert "cell 1 is missing" in workspace.cli("log").stdout

    assert "was deleted" in said(other.run(TOUCH, cellgate=AGENT))
    assert not (workspace / "ran").exists()
    assert other.run("y = 2", cellgate=AGENT).ok().stderr == kernel.run("x").ok().stderr == ""
    assert codes(workspace) == ["x", TOUCH, "y = 2", "x"]
    assert (workspace / ".cellgate/.gitignore").read_text() == "*\n"
    workspace.cli("check")


def test_a_cell_that_deletes_the_ledger_is_on_the_new_one(workspace, start):
    code = "import shutil; shutil.rmtree(shutil.move('.cellgate', 'old')); print('gone')"
    result = start().run(code).ok()
    assert "was deleted" in result.stderr
    assert codes(workspace) == [code] and output_of(workspace, result).startswith("gone\n")
    workspace.cli("check")


def test_a_deleted_workspace_is_not_made_again(workspace, start):
    (workspace / "inner").mkdir()
    kernel = start(cwd="inner")
    kernel.run("1").ok()
    shutil.rmtree(workspace / "inner")
    assert "deleted or moved" in kernel.run("2").ok().stderr
    assert not (workspace / "inner").exists()


def newer(contents):
    return contents[:60] + (7).to_bytes(4, "big") + contents[64:]


DAMAGE = {
    "newer": (newer, "newer"),
    "empty": (lambda contents: b"", "corrupt or truncated"),
    "truncated": (lambda contents: contents[: len(contents) // 2], "corrupt or truncated"),
    "not a database": (lambda contents: b"junk" * 5000, "corrupt or truncated"),
    "foreign": (lambda contents: contents[:68] + bytes(4) + contents[72:], "another program's"),
    "overwritten": (lambda c: c[:12288] + b"\xff" * 40960 + c[53248:], "corrupt or truncated"),
}


@pytest.mark.parametrize(("damage", "words"), DAMAGE.values(), ids=DAMAGE)
def test_a_bad_database_is_reported_and_left_as_it_is(workspace, start, damage, words):
    first = start()
    first.run("1").ok()
    first.shutdown()
    contents = damage(database(workspace).read_bytes())
    database(workspace).write_bytes(contents)

    for command in ("log", "check"):
        done = workspace.cli(command, status=1)
        assert words in done.stdout + done.stderr and "afresh" in done.stdout + done.stderr
    assert workspace.json("check", status=1)[0]["ok"] is False
    kernel = start()
    assert words in kernel.run("2").ok().stderr
    assert kernel.run(TOUCH, cellgate=AGENT).state == "record_failed"
    assert database(workspace).read_bytes() == contents

    (workspace / ".cellgate").rename(workspace.outside / "damaged")
    assert kernel.run("3").ok().stderr == ""
    assert codes(workspace) == ["2", TOUCH, "3"]


def test_a_database_emptied_under_a_kernel_is_noticed(workspace, start):
    kernel = start()
    kernel.run("1").ok()
    database(workspace).write_bytes(b"")
    assert "truncated" in kernel.run("2").ok().stderr
    kernel.shutdown()
    assert database(workspace).read_bytes() == b""


def test_a_deleted_wal_is_not_written_to_in_silence(workspace, start):
    kernel = start()
    kernel.run("1").ok()
    (workspace / ".cellgate/ledger.db-wal").unlink()
    assert "ledger.db-wal" in kernel.run("2").ok().stderr
    kernel.shutdown()
    assert codes(workspace)[0] == "1"
    workspace.cli("check")


BREAKS = {
    "DELETE FROM attempts WHERE cell = 1": "has no attempt",
    "UPDATE attempts SET state = 'running'": "still running",
    "UPDATE attempts SET state = 'fine'": "unknown state",
    "UPDATE attempts SET started = 1": "out of order",
    "UPDATE attempts SET finished = NULL": "finishing time",
    "UPDATE attempts SET executed = 0": "executed",
    "UPDATE attempts SET error_code = 'x'": "error that does not fit",
    "UPDATE cells SET position = 5 WHERE id = 2": "no gap is marked",
    "UPDATE cells SET forgotten = 1": "still has source",
    "UPDATE outputs SET continues = 1": "breaks off",
    "DELETE FROM generations": "generation",
    "DELETE FROM sessions": "missing row of sessions",
}


def test_check_finds_each_broken_invariant(workspace, start):
    kernel = start()
    kernel.run("print(1)").ok()
    kernel.run("2").ok()
    kernel.shutdown()
    sound = database(workspace).read_bytes()
    assert "sound, with 2 cells" in workspace.cli("check").stdout
    for statement, words in BREAKS.items():
        database(workspace).write_bytes(sound)
        sql(workspace, statement)
        assert words in workspace.cli("check", status=1).stdout, statement
