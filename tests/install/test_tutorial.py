"""
docs/tutorial.md, followed from top to bottom in one kernel and one shell folder.

A `python` block is a cell and an `sh` block is typed in a terminal. The `text` block after either
is all that it shows; without one it must show nothing. In `text`, spacing and blank lines are free,
a cell id stands for one cell throughout, `…` for any text in a line, and a line of `…` for any
lines.
"""

import re

import pytest

from support import SOURCE

PAGE = SOURCE / "docs/tutorial.md"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
CELL_ID = r"c-[0-9a-f]{12}"


def steps(page):
    """Each block to run, as [language, code, what it shows]."""
    found = []
    for language, text in BLOCK.findall(page):
        assert language in ("python", "sh", "text"), text
        if language == "text":
            assert found[-1][2] == "", f"a second output for one step:\n{text}"
            found[-1][2] = text
        else:
            found.append([language, text.rstrip(), ""])
    return found


def lines(text):
    return [" ".join(line.split()) + "\n" for line in text.splitlines() if line.strip()]


def agrees(expected, shown, ids):
    """`ids` maps the page's cell ids to the real ones, and learns those that it lacks."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "…\n" else ".*".join(map(re.escape, line.split("…")))
        for line in lines(expected)
    )
    pattern = re.sub(r"c\\-[0-9a-f]{12}", f"({CELL_ID})", pattern)
    match = re.fullmatch(pattern, "".join(lines(shown)))
    return match is not None and all(
        ids.setdefault(written, real) == real
        for written, real in zip(re.findall(CELL_ID, expected), match.groups())
    )


def plain_text(output):
    content = output["content"]
    if output["msg_type"] == "error":
        return "{ename}: {evalue}\n".format(**content)
    return content["text"] if "text" in content else content["data"]["text/plain"] + "\n"


class Reader:
    """Someone with a terminal, who opens the notebook where the terminal is at the first cell."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.folder = workspace.path
        self.kernel = None

    def sh(self, code):
        script = f"set -e; exec 2>&1\n{code}\nprintf '\\0%s' \"$PWD\""
        printed = self.workspace.execute("bash", "-c", script, cwd=self.folder).stdout
        shown, self.folder = printed.rsplit("\0", 1)
        return shown

    def python(self, code):
        if self.kernel is None:
            notebook = {"JPY_SESSION_NAME": f"{self.folder}/rain.ipynb"}
            self.kernel = self.workspace.start(cwd=self.folder, env=notebook)
        return "".join(map(plain_text, self.kernel.run(code).outputs))


def test_the_tutorial_shows_what_happens(workspace):
    reader, ids = Reader(workspace), {}
    for language, code, expected in steps(PAGE.read_text()):
        shown = getattr(reader, language)(code)
        assert agrees(expected, shown, ids), f"{code}\n\nshowed:\n{shown}\nand not:\n{expected}"
    assert "worker_died" in {cell["state"] for cell in workspace.json("log", cwd=reader.folder)}


@pytest.mark.parametrize(
    "expected, shown",
    [
        ("", "a warning"),
        ("15", "150"),
        ("a … c", "a\nb\nc"),
        ("a\n…\nc", "a\nb"),
        ("c-000000000000 c-000000000000", "c-111111111111 c-222222222222"),
    ],
)
def test_other_output_is_noticed(expected, shown):
    assert not agrees(expected, shown, {})
