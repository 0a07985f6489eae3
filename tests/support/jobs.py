"""What the tests of jobs share."""

from .cluster import wait_until

OPEN = "a job that it started has not reported its end"


def now(workspace, result):
    """A cell's record as the ledger has it now."""
    return workspace.json("show", result.record["cell_id"])[0]


def files(record):
    """What it read and wrote, but for Slurm's own logs, and how far that can be trusted."""
    lists = [
        sorted(path for path in record[member] if not path.startswith("slurm-"))
        for member in ("files_read", "files_written")
    ]
    return (*lists, record["evidence_reason"] or record["evidence"])


def when_complete(workspace, result):
    wait_until(lambda: now(workspace, result)["evidence_reason"] != OPEN, "the job's last report")
    return now(workspace, result)


def inputs_of(workspace, path):
    return sorted(file["path"] for file in workspace.json("why", path)[0]["inputs"])


def assert_sound(workspace):
    workspace.cli("check")
    assert workspace.json("status") == []
