"""Random cells, undos and crashes leave what a plain interpreter makes of the surviving cells."""

import json
import os
import random
import subprocess
import sys

import pytest
from saving import crash, missing, recover, undo, variables

SEEDS = range(int(os.environ.get("_CELLGATE_SEEDS", 6)))
NAMES = "abcd"
START = """import os, random
random.seed(1)
class Box:
    def __init__(self, held): self.held = held
def push(n): a.append(n)
a, b, c, d = [0], [1], [2], [3]
box = Box([])"""
# Every one of them changes something, so that each undo takes back exactly one.
TEMPLATES = [
    "{x} = [{n}]",
    "{x} = {y}; seen = {n}",
    "{x} = {y} + [{n}]",
    "{x}.append({n})",
    "{x}.append(random.random())",
    "{x}[0] = len({y}) + {n}",
    "push({n})",
    "box = Box({x})",
    "box.held.append({n})",
    "Box.mark = {n}",
    "spare{n} = {{'of': {x}}}",
    "open('{x}.txt', 'a').write(str({y})); seen = {n}",
    "{x} = [{n}, os.path.exists('{y}.txt') and open('{y}.txt').read()]",
    "{x} = [{n}]; raise KeyError",
    "tail = iter(list({x})); {y} = [next(tail), {n}]",
]
# It reads no variable by name, and is run so that it counts as no cell of the user's.
LOOK = """print(__import__('json').dumps((lambda g: [
    {n: repr(g[n]) for n in sorted(g) if n in 'a b c d seen'.split() or n.startswith('spare')},
    [[one is other for one in lists]
     for lists in [[*map(g.get, 'abcd'), g['box'].held]] for other in lists],
    g['box'].held, getattr(g['Box'], 'mark', None), type(g['box']) is g['Box'],
    hash(g['random'].getstate()[1]),
    {n: open(n).read() for n in sorted(g['os'].listdir()) if n.endswith('.txt')},
])(vars(__import__('sys').modules['__main__']))))"""


def plainly(cells, folder):
    folder.mkdir()
    program = f"for cell in {cells!r}:\n    try: exec(cell)\n    except KeyError: pass\n{LOOK}"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, check=True
    )
    return json.loads(done.stdout)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_session_agrees_with_its_surviving_cells(workspace, kernel, seed):
    chance = random.Random(seed)
    kernel.run(START).ok()
    surviving, undone, story = [START], [], []
    for turn in range(30):
        move = chance.choices(
            ["cell", "undo", "redo", "crash", "pause", "look"], [12, 4, 3, 1, 1, 1]
        )[0]
        if move == "cell":
            x, y = chance.sample(NAMES, 2)
            move = chance.choice(TEMPLATES).format(x=x, y=y, n=100 + turn)
            kernel.run(move)
            surviving.append(move)
            undone.clear()
        elif move == "undo" and len(surviving) > 1:
            undo(kernel)
            undone.append(surviving.pop())
        elif move == "redo" and undone:
            undo(kernel, verb="redo")
            surviving.append(undone.pop())
        elif move == "crash":
            crash(kernel, "__import__('os')._exit(1)")
            assert missing(recover(kernel)) == {}, story
        elif move == "pause":
            variables(kernel)
        story.append(move)
        if move == "look" or turn == 29:
            found = json.loads(kernel.run(LOOK, store_history=False).ok().stdout)
            assert found == plainly(surviving, workspace.outside / str(turn)), story
