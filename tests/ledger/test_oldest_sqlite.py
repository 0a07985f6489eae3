"""The oldest SQLite that configure accepts, in place of the one that the program was built with."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from ledgers import database

from support import PROGRAM, needs

pytestmark = pytest.mark.debian

RELEASED = Path(__file__).parent / "released"
STATEMENT = re.compile(rb"\0((?:SELECT|INSERT|UPDATE|DELETE|REPLACE|WITH) [ -~]+)(?=\0)")
NUMBERS = '{"big": 1180591620717411303424, "exact": 1.10}'


@pytest.fixture
def oldest(workspace):
    """The environment under which the program loads that library, and no other of its prefix."""
    library = needs.conda_prefix("sqlite337") / "lib/libsqlite3.so.0"
    (workspace.outside / library.name).symlink_to(library)
    env = {"LD_LIBRARY_PATH": workspace.outside}
    assert str(workspace.outside) in workspace.execute("ldd", PROGRAM, env=env).stdout
    return env


def test_it_understands_every_statement_that_a_later_one_does(workspace, start):
    kernel = start()
    kernel.run("open('a', 'w').write('a')").ok()
    kernel.shutdown()
    statements = [text.decode() for text in STATEMENT.findall(PROGRAM.read_bytes())]

    def understood(sqlite3, path):
        # Some are only the start of a statement, so each gets a command of its own.
        return {
            text
            for text in statements
            if subprocess.run([sqlite3, path, f"EXPLAIN {text}"], capture_output=True).returncode
            == 0
        }

    for path in (database(workspace), workspace / ".cellgate/store/index.db"):
        later = understood("sqlite3", path)
        assert len(later) > 20
        assert not later - understood(needs.conda_prefix("sqlite337") / "bin/sqlite3", path)


@pytest.mark.parametrize("writer", ["oldest", "later"])
def test_each_reads_what_the_other_wrote(workspace, start, oldest, writer):
    workspace.execute("tar", "-xzmf", RELEASED / "0.1.0.tar.gz", "--no-same-owner")
    writing, reading = (oldest, None) if writer == "oldest" else (None, oldest)
    kernel = workspace.start(env=writing)
    for code in (
        "import json, IPython.display as d; n = open('numbers.txt').read()",
        f"print('gone'); d.clear_output(wait=True); display(d.JSON(json.loads('{NUMBERS}')))",
        "print('kept'); d.clear_output(wait=True)",
        "open('total.txt', 'w').write(n)",
        "n = 'wrong'",
        "%cellgate undo --trust",
    ):
        assert kernel.run(code).ok().stderr == ""
    kernel.shutdown()

    for query in ("log --all", "sessions", "why total.txt", "impact numbers.txt", "status"):
        said = [workspace.json(*query.split(), env=env) for env in (reading, writing)]
        assert said[0] == said[1]
    cells = json.loads(workspace.cli("export", env=reading).stdout)["cells"]
    [shown], [printed] = cells[1]["outputs"], cells[2]["outputs"]
    assert shown["data"]["application/json"] == json.loads(NUMBERS)
    assert "".join(printed["text"]) == "kept\n"

    kernel = workspace.start(env=reading)
    kernel.run("%cellgate recover --trust").ok()
    assert kernel.run("n").value == repr("1 2 3\n")
    for line in ("restore total.txt", "report -o a.html", "forget last", "gc --limit 1", "check"):
        workspace.cli(*line.split(), env=reading)
    assert (workspace / "total.txt").read_text() == "6"
    workspace.cli("check", env=writing)
