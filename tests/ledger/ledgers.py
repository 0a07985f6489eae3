"""Looking at a workspace's ledger from outside."""

import contextlib
import sqlite3
import time

from support import TIMEOUT


def database(workspace):
    return workspace / ".cellgate/ledger.db"


def connect(workspace):
    connection = sqlite3.connect(database(workspace), isolation_level=None, timeout=TIMEOUT)
    return contextlib.closing(connection)


def sql(workspace, statement, *values):
    with connect(workspace) as connection:
        return connection.execute(statement, values).fetchall()


def eventually(condition):
    """For what happens on the kernel's own timers, which announce nothing."""
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def codes(workspace, *arguments, **options):
    return [cell["code"] for cell in workspace.json("log", *arguments, **options)]


def states(workspace):
    return [cell["state"] for cell in workspace.json("log", "--all")]


def cell_id(result):
    return result.record["cell_id"]


def output_of(workspace, result):
    return workspace.cli("show", cell_id(result), "--raw").stdout


def said(result):
    """All that a cell told its user of trouble."""
    return result.stderr + result.reply.get("evalue", "")


def files_holding(folder, marker):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path.name for path in files if marker.encode() in path.read_bytes()]
