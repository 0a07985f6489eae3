"""What the tests of snapshots share."""

import json

SEGFAULT = "import ctypes; ctypes.string_at(0)"


def run_all(kernel, *cells):
    return [kernel.run(code).ok().record["cell_id"] for code in cells]


def command(kernel, line, status="ok"):
    """The JSON lines that a %cellgate command prints."""
    result = kernel.run(f"%cellgate {line} --json")
    assert result.status == status, result
    return [json.loads(line) for line in result.stdout.splitlines()]


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def variables(kernel):
    """Also waits until all is saved."""
    return by_name(command(kernel, "variables"))


def crash(kernel, code=SEGFAULT):
    result = kernel.run(code)
    assert result.record["state"] == "worker_died", result
    return result


def recover(kernel, arguments="", status="ok"):
    [report] = command(kernel, f"recover {arguments}", status)
    return report | {"names": by_name(report["names"])}


def missing(report):
    return {n: e["remark"] for n, e in report["names"].items() if e["state"] != "recovered"}


def undo(kernel, arguments="", verb="undo"):
    [report] = command(kernel, f"{verb} {arguments}")
    changes = {entry["name"]: entry["state"] for entry in report["variables"]}
    return report | {"changes": changes | {f["path"]: f["outcome"] for f in report["files"]}}


def holds(kernel, *conditions):
    for condition in conditions:
        assert kernel.run(f"bool({condition})").ok().value == "True", condition
