"""Small stories of a notebook that writes `out`, and what `status` and `reproduce` say of them."""

import os
from typing import NamedTuple

SAVE = {
    "python": "def save(x, name='out'): open(name, 'w').write(str(x))",
    "r": "save <- function(x, name = 'out') cat(x, file = name)",
}


class Link(NamedTuple):
    target: str


class Story(NamedTuple):
    """A step is a cell's code, or a dict of edits from outside: a text, a Link, or None."""

    steps: list
    change: dict  # after which `out` is stale
    why: str


def edit(workspace, edits):
    for name, contents in edits.items():
        path = workspace / name
        before = path.lstat().st_mtime if os.path.lexists(path) else 0
        if contents is None or isinstance(contents, Link):
            path.unlink(missing_ok=True)
        if isinstance(contents, Link):
            path.symlink_to(contents.target)
        elif contents is not None:
            workspace.write(name, contents)
            # Python takes a module with the size and the second of its bytecode to be unchanged.
            if name.endswith(".py") and before:
                os.utime(path, (before + 2, before + 2))


def play(workspace, steps, language="python"):
    kernel = workspace.start(language=language)
    for step in [SAVE[language], *steps]:
        if isinstance(step, dict):
            edit(workspace, step)
        else:
            kernel.run(step).ok()
    return kernel


def stale(workspace, *options):
    return {line["path"]: line["why"] for line in workspace.json("status", *options)}


def check(workspace, story, language="python"):
    play(workspace, story.steps, language)
    assert "out" not in stale(workspace)
    workspace.cli("reproduce", "out")
    edit(workspace, story.change)
    assert stale(workspace).get("out") == story.why
    workspace.cli("reproduce", "out")
    for name in story.change:
        assert "out" in [line["path"] for line in workspace.json("impact", name)]
