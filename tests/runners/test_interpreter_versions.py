"""One messy session on the oldest Python and R that the manual names, and on the newest."""

import base64
import json
import re

import pytest

from support import needs

VERSIONS = {"oldest": ("3.9.", "4.1."), "newest": ("3.14.", "4.6.")}


def ask(kernel, line):
    return [
        json.loads(row) for row in kernel.run(f"%cellgate {line} --json").ok().stdout.splitlines()
    ]


def run_all(kernel, *cells):
    return [kernel.run(code).ok().record["cell_id"] for code in cells]


def cells_behind(workspace, path):
    return set(re.findall(r"c-[0-9a-f]{12}", workspace.cli("why", path, "--json").stdout))


def completions(kernel, code):
    request = {"code": code, "cursor_pos": len(code)}
    return " ".join(kernel.request("complete_request", request).reply["matches"])


def interrupt(kernel, code):
    request = kernel.submit(code)
    kernel.wait_for_text("going", request)
    kernel.interrupt()
    assert kernel.finish(request).state == "interrupted"


def crash_and_recover(kernel, code, *loaded):
    ask(kernel, "variables")
    assert kernel.run(code).state == "worker_died"
    [report] = ask(kernel, "recover")
    assert set(loaded) <= {entry["name"] for entry in report["names"] if entry["loaded"]}, report


@pytest.mark.parametrize("age", VERSIONS)
def test_python(workspace, age):
    workspace.write("raw.txt", "3 1 2")
    workspace.write("helper.py", "def double(n): return 2 * n\n")
    kernel = workspace.start(python=needs.conda_python(age))
    assert kernel.info["language_info"]["version"].startswith(VERSIONS[age][0])
    behind = run_all(
        kernel,
        "import asyncio, dataclasses, os, time, helper",
        "@dataclasses.dataclass\nclass Box:\n items: list\n def _repr_html_(self): return '<b>'",
        "def total(): return sum(helper.double(n) * factor for n in box.items)",
        "def grow(): box.items.append(4)",
        "factor = 10",
        "with open('raw.txt') as file: box = Box([int(n) for n in file.read().split()])",
        "grow()",
    )
    aside = run_all(kernel, "unused = 1", "await asyncio.sleep(0)", "%time other = unused + 1")
    behind += run_all(kernel, "with open('out.txt', 'w') as out: out.write(f'{total()}')")
    found = cells_behind(workspace, "out.txt")
    assert found >= set(behind) and not found & set(aside)

    assert kernel.run("display(box)").displays[0]["text/html"] == "<b>"
    assert kernel.run("!cat out.txt").ok().record["files_read"] == ["out.txt"]
    assert kernel.run("input()", inputs=["typed"]).value == "'typed'"
    assert "helper.py" in "".join(kernel.run("helper.double(None)").error["traceback"])
    assert "items" in completions(kernel, "box.it")
    interrupt(kernel, "print('going')\nwhile True: time.sleep(1)")

    kernel.run("box.items.clear(); open('out.txt', 'w').close()").ok()
    ask(kernel, "undo")
    assert (kernel.run("total()").value, (workspace / "out.txt").read_text()) == ("200", "200")
    crash_and_recover(kernel, "os.abort()", "Box", "box", "total")
    assert kernel.run("factor = 1; total(), isinstance(box, Box)").value == "(20, True)"
    workspace.cli("check")


@pytest.mark.parametrize("age", VERSIONS)
def test_r(workspace, age):
    workspace.write("raw.csv", "n\n3\n1\n2\n")
    kernel = workspace.start(language="r", python=needs.conda_python(age))
    assert kernel.run("cat(format(getRversion()))").stdout.startswith(VERSIONS[age][1])
    behind = run_all(
        kernel,
        "total <- \\() (table$n * scale) |> sum()",
        "scale <- 10",
        "table <- read.csv('raw.csv')",
        "table[4, 'n'] <- 4",
    )
    aside = run_all(
        kernel,
        "fit <- lm(dist ~ speed, cars)",
        "counter <- (function(n) function() n <<- n + 1)(0); counter()",
    )
    behind += run_all(kernel, "writeLines(format(total()), 'out.txt')")
    found = cells_behind(workspace, "out.txt")
    assert found >= set(behind) and not found & set(aside)

    kernel.run("delayedAssign('lazy', {cat('forced'); 5})").ok()
    assert "speed" in kernel.run("fit").ok().value
    assert "careful" in kernel.run("warning('careful')").ok().stderr
    assert "broken" in kernel.run("(function() stop('broken'))()").error["evalue"]
    assert kernel.run("cat(readline())", inputs=["typed"]).stdout == "typed"
    assert "coefficients" in completions(kernel, "fit$coe")
    image = base64.b64decode(kernel.run("plot(cars)").ok().displays[0]["image/png"], validate=True)
    assert image.startswith(b"\x89PNG") and image.endswith(b"IEND\xaeB`\x82")
    interrupt(kernel, "cat('going\\n'); repeat Sys.sleep(1)")

    kernel.run("table$n <- 0; unlink('out.txt')").ok()
    ask(kernel, "undo")
    assert (kernel.run("total()").value, (workspace / "out.txt").read_text()) == (
        "[1] 100",
        "100\n",
    )
    crash_and_recover(kernel, "tools::pskill(Sys.getpid(), 9)", "table", "fit", "counter")
    after = kernel.run("cat(total(), counter(), round(coef(fit)[[2]]), '')\ncat(lazy)").ok()
    assert after.stdout == "100 2 4 forced5"
    workspace.cli("check")
