"""A released format is a promise. released/make.py adds a release's sample."""

import json
from pathlib import Path

import pytest
from ledgers import codes, sql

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


@pytest.mark.parametrize("version", ["0.1.0"])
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
