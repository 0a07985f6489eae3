"""docs/tutorial.md, followed from top to bottom in one kernel and one shell folder."""

import pytest

from support import SOURCE
from support.pages import agrees, plain_text, steps

PAGE = SOURCE / "docs/tutorial.md"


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
