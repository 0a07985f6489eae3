"""Seeded random notebooks. The judges are plain Python and Rscript, which know no lineage."""

import json
import random
import sys

import pytest

from support.caching import SLOW, SLOW_R, hits, run_all, shown

pytestmark = pytest.mark.debian

VARIABLES = ["a", "b", "c", "d"]
INPUTS = {f"in{n}.txt": f"{n} {n * 7}\n" for n in range(3)}

# x, y and z stand for variables, each of which always holds a list or a vector.
PYTHON = {
    "start": ["import random, sys", "random.seed(0)", "k = 0", "def f(v): return v"],
    "fresh": ["{x} = [{n}]", "{x} = [{n}] * 900", "{x} = open('{file}').read().split()"],
    "steps": [
        "{x} = {y}",
        "{x} = {y}[:3] + {z}[-2:]",
        "{x} = [{n}, {y}]",
        "{x} += [{n}]",
        "{x}.append({n})",
        "{x}[len({x}) // 2] = {n}",
        "{x}.reverse()",
        "{x}, {y} = {y}, {x}",
        "{x} = f({y})",
        "f({x})",
        "k = {n}",
        "k = len({x})",
        "def f(v): return [k, len(v)]",
        "def f(v):\n    v.append(k)\n    return v",
        "def f(v):\n    global k\n    k += 1\n    {y}.append(k)\n    return [k]",
        "if len({y}) % 2: {x} = [k]",
        "for v in ({x}, {y}): v.append(k)",
        "for v in {x}[:4]:\n    if isinstance(v, list): v.append({n})",
        "try:\n    {x} = [{y}[3]]\nexcept IndexError:\n    pass",
        "{x} = [k for _ in range(2)]",
        "random.seed({n})",
        "{x}.append(random.random())",
        "random.shuffle({x})",
        "len({x})",
    ],
    "rare": ["exec('{x} = [len({y})]')", "{x} = [{n}]; 1 / 0; {y} = []"],
    "write": "open('{out}', 'w').write(repr({x}) + '\\n')",
    "effect": "open('effects.log', 'a').write('{n}\\n')",
    "crash": "import os; os._exit(1)",
    "show": "print(repr({x}))",
}
R = {
    "start": ["set.seed(0)", "k <- 0", "f <- function(v) v", "e <- new.env(); e$n <- 0; g <- e"],
    "fresh": ["{x} <- c({n})", "{x} <- scan('{file}', quiet = TRUE)"],
    "steps": [
        "{x} <- {y}",
        "{x} <- c(head({y}, 3), tail({z}, 2))",
        "{x}[2] <- {n}",
        "rev({y}) -> {x}",
        "{x} = f({y})",
        "k <- {n}",
        "f <- function(v) c(k, length(v))",
        "f <- function(v) {{ k <<- k + 1; c(v, k) }}",
        "if (length({y}) %% 2) {x} <- k",
        "for (i in 1:2) {x} <- c({x}, i)",
        "{x} <- sapply(1:2, function(i) i + k)",
        "g$n <- {n}",
        "{x} <- c({x}, e$n)",
        "set.seed({n})",
        "{x} <- c({x}, sample(99, 1))",
        "length({x})",
    ],
    "rare": ["eval(parse(text = '{x} <- length({y})'))", "{x} <- {n}; stop('no'); {y} <- 0"],
    "write": "cat({x}, '\\n', file = '{out}')",
    "effect": "cat('{n}\\n', file = 'effects.log', append = TRUE)",
    "crash": "tools::pskill(Sys.getpid(), 9)",
    "show": "cat({x})",
}


def generate(seed, grammar):
    chance = random.Random(seed)
    files = list(INPUTS)
    outputs = []

    def fill(template, **given):
        x, y, z = (chance.choice(VARIABLES) for _ in range(3))
        words = {"x": x, "y": y, "z": z, "n": chance.randrange(99), "file": chance.choice(files)}
        return template.format(**words | given)

    cells = grammar["start"] + [fill(chance.choice(grammar["fresh"]), x=x) for x in VARIABLES]
    for _ in range(40):
        kind = chance.choices(["fresh", "steps", "rare"], [10, 30, 1])[0]
        lines = [fill(chance.choice(grammar[kind]))]
        if chance.random() < 0.2:
            lines.append(fill(chance.choice(grammar["steps"])))
        if chance.random() < 0.06:
            lines.insert(0, fill(grammar["effect"]))
        cells.append("\n".join(lines))
        if chance.random() < 0.15:
            outputs.append(f"out{len(outputs)}.txt")
            cells.append(fill(grammar["write"], out=outputs[-1]))
            files.append(outputs[-1])
    return cells, outputs


def check_notebook(workspace, seed, language, grammar, interpreter, most_outputs):
    cells, outputs = generate(seed, grammar)
    for name, text in INPUTS.items():
        workspace.write(name, text)
    kernel = workspace.start(language=language)
    for code in cells:
        kernel.run(code)

    sizes = []
    for output in outputs[-most_outputs:]:
        [answer] = workspace.json("why", output)
        alone = workspace.outside / output
        alone.mkdir()
        for source in answer["inputs"] + answer["also_read"]:
            (alone / source["path"]).write_text(INPUTS[source["path"]])
        workspace.cli("why", output, "--script", "-o", alone / "slice")
        workspace.execute(*interpreter, "slice", cwd=alone)
        assert (alone / output).read_text() == (workspace / output).read_text(), output
        sizes.append(len(answer["cells"]))
    assert sizes and min(sizes) < len(cells) * 0.8, "a slice is not simply every cell"

    values = {x: kernel.run(grammar["show"].format(x=x)).stdout for x in VARIABLES}
    files = {path: path.stat().st_mtime_ns for path in workspace.path.glob("*.*") if path.is_file()}
    assert kernel.run(grammar["crash"]).state == "worker_died"
    report = json.loads(kernel.run("%cellgate recover --json").ok().stdout)
    assert {path: path.stat().st_mtime_ns for path in files} == files
    assert {name["state"] for name in report["names"]} == {"recovered"}
    assert {x: kernel.run(grammar["show"].format(x=x)).stdout for x in VARIABLES} == values


@pytest.mark.parametrize("seed", range(4))
def test_python_slices_stand_alone_and_recovery_repeats_nothing(workspace, seed):
    check_notebook(workspace, seed, "python", PYTHON, [sys.executable, "-S"], most_outputs=9)


@pytest.mark.r
@pytest.mark.parametrize("seed", range(1))
def test_r_slices_stand_alone_and_recovery_repeats_nothing(workspace, seed):
    check_notebook(workspace, seed, "r", R, ["Rscript"], most_outputs=3)


def check_cache(workspace, seed, language, grammar, slow):
    """Each round edits cells or inputs, and runs all of it with the cache and in a twin without."""
    chance = random.Random(seed)
    setup = len(grammar["start"]) + len(VARIABLES)
    cells, others = (generate(each, grammar)[0][: setup + 22] for each in (seed, seed + 1000))
    cells = [slow * (at >= setup and chance.random() < 0.6) + code for at, code in enumerate(cells)]
    ending = [grammar["show"].format(x=name) for name in [*VARIABLES, "k"]]
    inputs, count = dict(INPUTS), 0
    with type(workspace)() as twin:
        for _ in range(3):
            for place in (workspace, twin):
                for name, text in inputs.items():
                    place.write(name, text)
            cached = run_all(workspace, cells + ending, language=language)
            plain = [code.replace(slow, "\n") for code in cells]
            assert shown(cached) == shown(run_all(twin, plain + ending, False, language=language))
            assert files_of(workspace) == files_of(twin)
            count += len(hits(cached))
            at = chance.randrange(setup, len(cells))
            edit = chance.choice(["replace", "insert", "remove", "move"])
            new = [
                cells[chance.randrange(setup, len(cells))]
                if edit == "move"
                else others[at % len(others)]
            ]
            cells[at : at + (edit in ("replace", "remove"))] = new * (edit != "remove")
            inputs[chance.choice(list(inputs))] += chance.choice(["", f"{chance.randrange(9)}\n"])
    assert count >= 4, "the cache is used"


def files_of(workspace):
    return {path.name: path.read_text() for path in workspace.path.glob("[!.]*.*")}


@pytest.mark.parametrize("seed", range(2))
def test_cached_and_uncached_python_agree_after_edits(workspace, seed):
    check_cache(workspace, seed, "python", PYTHON, SLOW)


@pytest.mark.r
def test_cached_and_uncached_r_agree_after_edits(workspace):
    check_cache(workspace, 0, "r", R, SLOW_R)
