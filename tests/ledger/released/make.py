"""
Makes this release's sample ledger: run it once for each release, with the tests' Python.

It writes VERSION.tar.gz, which holds the workspace, and VERSION.json, what commands said of it.
"""

import io
import json
import socket
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parent), str(HERE.parents[1])]

from ledgers import database, eventually, sql  # noqa: E402

from support import Workspace, needs  # noqa: E402

FIGURE = "class Figure: _repr_svg_ = lambda self: '<svg/>'; __repr__ = lambda self: 'figure'"
QUERIES = ["log --all", "sessions", "why total.txt", "versions total.txt", "status"]
QUERIES += ["why sorted.txt", "why parts.txt", "versions long.txt", "impact numbers.txt"]
LONG = "open('long.txt', 'w').write(''.join(f'{n // 500}\\n' for n in range(300_000)))"


def run_cells(workspace):
    # A snapshot loads only in the version of Python that saved it.
    pinned = needs.conda_prefix("python39") / "bin/python"
    workspace.execute(pinned, "-m", "venv", "--without-pip", workspace.outside)
    python = workspace.outside / "bin/python"
    workspace.write("numbers.txt", "1 2 3\n")
    workspace.write("parts/one.txt", "1\n")
    kernel = workspace.start(python=python, env={"JPY_SESSION_NAME": "analysis.ipynb"})
    kernel.run("# Load\nnumbers = open('numbers.txt').read().split()\nprint(numbers)").ok()
    kernel.run("open('total.txt', 'w').write('draft')", metadata={"cellId": "one"}).ok()
    kernel.run("open('total.txt', 'w').write(str(sum(map(int, numbers))))").ok()
    kernel.run(f"{FIGURE}\ndisplay(Figure())", cellgate={"pin": True}).ok()
    kernel.run("host.save_artifact('total.txt', source='sum')").ok()
    kernel.run("%%r\nwriteLines(toupper(readLines('numbers.txt')), 'copy.txt')").ok()
    kernel.run("open('parts.txt', 'w').write(str(__import__('glob').glob('parts/*')))").ok()
    kernel.run(LONG).ok()
    kernel.run("open('long.txt', 'a').write('end')").ok()
    kernel.run("import random; drawn = [random.random()]; alias = drawn; print(drawn)").ok()
    kernel.run("drawn.clear()").ok()
    kernel.run("%cellgate undo").ok()
    kernel.run("1 / 0")
    secret = kernel.run("password = 'hunter2'").ok()
    kernel.shutdown()
    workspace.cli("forget", secret.record["cell_id"])
    workspace.cli("run", "--", "sort", "-o", "sorted.txt", "numbers.txt")
    workspace.cli("check")

    killed = workspace.start(python=python)
    agent = {"origin": "agent", "action_group_id": "task"}
    killed.run("host.submit_output({'total': 2**70}, ['Summed'])", cellgate=agent).ok()
    killed.submit("import time; print('so far'); time.sleep(600)")
    eventually(lambda: sql(workspace, "SELECT 1 FROM outputs WHERE instr(content, 'so far')"))
    killed.kill()
    workspace.cli("check")


def remove_this_machine(workspace):
    sql(
        workspace,
        "UPDATE sessions SET workspace = '/project', host = 'host', machine = NULL, boot = NULL",
    )
    sql(
        workspace,
        "UPDATE generations SET environment = json_set(environment, '$.interpreter', language,"
        " '$.variables', json('{}'), '$.package_path', '',"
        " '$.packages', json('{\"example\": \"1.0\"}'))"
        " WHERE environment IS NOT NULL",
    )
    sql(
        workspace,
        "UPDATE outputs SET content = CAST(replace(content, ?, '') AS BLOB)",
        str(workspace.root),
    )
    sql(workspace, "VACUUM")
    contents = database(workspace).read_bytes()
    contents += (workspace / ".cellgate/store/index.db").read_bytes()
    for private in (workspace.root.name, Path.home(), sys.prefix, HERE.parents[2]):
        place = contents.find(str(private).encode())
        assert place < 0, contents[place - 200 : place + 200]
    assert not sql(workspace, "SELECT 1 FROM sessions WHERE host = ?", socket.gethostname())


def pack(workspace, target):
    with tarfile.open(target, "w:gz") as archive:
        for path in sorted(path for path in workspace.path.rglob("*") if path.is_file()):
            contents = path.read_bytes()
            entry = tarfile.TarInfo(str(path.relative_to(workspace.path)))
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))


def main():
    with Workspace() as workspace:
        version = workspace.cli("--version").stdout.split()[1]
        run_cells(workspace)
        remove_this_machine(workspace)
        shows = [f"show {cell['cell_id']}" for cell in workspace.json("log", "--all")]
        answers = {query: workspace.json(*query.split()) for query in QUERIES + shows}
        text = "{\n" + ",\n".join(f"{json.dumps(q)}: {json.dumps(a)}" for q, a in answers.items())
        assert workspace.root.name not in text
        (HERE / f"{version}.json").write_text(text + "\n}\n")
        pack(workspace, HERE / f"{version}.tar.gz")


if __name__ == "__main__":
    main()
