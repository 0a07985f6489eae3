"""A released format is a promise. released/make.py adds a release's sample."""

import json
import shutil
from pathlib import Path

import pytest
from ledgers import codes, database, eventually, sql

pytestmark = pytest.mark.debian

RELEASED = Path(__file__).parent / "released"
SCHEMA = "SELECT name, sql FROM sqlite_schema ORDER BY name"


def still_says(now, then):
    """A later version may add members, and nothing else."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(k in now and still_says(now[k], then[k]) for k in then)
    if isinstance(then, list):
        return isinstance(now, list) and len(now) == len(then) and all(map(still_says, now, then))
    return now == then


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_a_released_ledger_opens_whole(workspace, start, version):
    first = start()
    first.run("1").ok()
    first.shutdown()
    fresh = sql(workspace, SCHEMA)
    (workspace / ".cellgate").rename(workspace.outside / "fresh")

    workspace.execute("tar", "-xzmf", RELEASED / f"{version}.tar.gz", "--no-same-owner")
    workspace.cli("check")
    assert sql(workspace, SCHEMA) == fresh, "the schema changed with no migration"
    for query, then in json.loads((RELEASED / f"{version}.json").read_text()).items():
        now = workspace.json(*query.split())
        assert still_says(now, then), (query, now)

    (workspace / "total.txt").unlink()
    workspace.cli(
        "restore", "total.txt", "--version", workspace.json("versions", "total.txt")[0]["version"]
    )
    assert (workspace / "total.txt").read_text() == "draft"
    assert start().run("'today'").ok().stderr == ""
    assert codes(workspace)[-1] == "'today'"
    workspace.cli("check")


def unpack(workspace, version="0.1.0"):
    archive = shutil.copy(RELEASED / f"{version}.tar.gz", workspace.outside)
    workspace.execute("tar", "-xzmf", archive, "--no-same-owner")


def test_a_released_store_gives_its_variables_and_chunks(workspace, python39):
    unpack(workspace, "0.2.0")
    [drawing] = [cell for cell in workspace.json("log") if "random" in cell["code"]]
    drawn = workspace.cli("show", drawing["cell_id"], "--raw").stdout
    kernel = workspace.start(python=python39, env={"JPY_SESSION_NAME": "analysis.ipynb"})
    kernel.run("%cellgate recover drawn alias --trust").ok()
    assert kernel.run("assert alias is drawn; print(drawn)").ok().stdout == drawn

    appended = (workspace / "long.txt").read_text()
    workspace.cli("restore", "long.txt")
    assert (workspace / "long.txt").read_text() + "end" == appended


def test_an_older_ledger_that_cannot_be_written_is_read_as_it_is(unprivileged_workspace):
    workspace = unprivileged_workspace
    unpack(workspace)
    (workspace / ".cellgate").chmod(0o555)
    before = database(workspace).read_bytes()
    for query, then in json.loads((RELEASED / "0.1.0.json").read_text()).items():
        assert still_says(workspace.json(*query.split(), "--set", "ledger=.cellgate"), then), query
    assert database(workspace).read_bytes() == before


def test_a_question_does_not_cut_off_an_older_kernel(workspace):
    unpack(workspace)
    # An owner on another machine is never known to be dead.
    sql(
        workspace, "UPDATE sessions SET state = 'running', host = 'far', boot = 'b', holds_lock = 0"
    )
    first = workspace.json("log")[0]["cell_id"]
    refused = workspace.cli("forget", first, status=1)
    assert "older cellgate" in refused.stderr
    assert sql(workspace, "PRAGMA user_version") == [(1,)]
    sql(workspace, "UPDATE sessions SET state = 'ended'")
    workspace.cli("forget", first)
    assert sql(workspace, "PRAGMA user_version") == [(2,)]


def test_an_older_kernel_that_is_cut_off_leaves_a_gap(workspace, start):
    unpack(workspace)
    owned = "UPDATE sessions SET state = 'running', host = 'far', boot = 'b', holds_lock = ?"
    sql(workspace, owned + " WHERE id = 1", 0)
    kernel = start()
    eventually(lambda: "analysis.ipynb is an older cellgate" in kernel.run("1").ok().stderr)
    sql(workspace, owned + " WHERE id = 1", 1)  # which nobody holds, so it has ended
    workspace.cli("check")
    assert sql(workspace, "SELECT session, cause FROM gaps") == [(1, "unwritten")]
