"""What was made by a cell that has since been edited and run again."""

import json

import pytest


class Notebook:
    def __init__(self, kernel):
        self.kernel = kernel
        self.cells = {}

    def run(self, **cells):
        for name, code in cells.items():
            record = self.kernel.run(code, metadata={"cellId": name}).ok().record
            self.cells[record["cell_id"]] = name

    def ask(self, command):
        lines = self.kernel.run(f"%cellgate {command} --json").stdout.splitlines()
        return [json.loads(line) for line in lines]

    def stale(self):
        return [line["name"] for line in self.ask("variables") if line["stale"]]

    def refresh(self, options=""):
        """The cells that it ran."""
        [self.answer] = self.ask(f"refresh --variables {options}")
        return [self.cells[cell["cell_id"]] for cell in self.answer["cells"]]

    def value(self, expression):
        return self.kernel.run(f"print({expression})").ok().stdout.strip()


@pytest.fixture
def notebook(kernel):
    return Notebook(kernel)


def test_just_the_stale_cells_run_and_only_when_asked(notebook):
    notebook.run(a="x = 1", b="y = x + 1", c="other = object()", d="z = y * 10")
    other = notebook.value("id(other)")
    notebook.run(a="x = 1")
    assert notebook.stale() == []
    notebook.run(a="x = 2")
    assert notebook.stale() == ["y", "z"]
    assert notebook.refresh("--dry-run") == ["b", "d"]
    assert notebook.value("z") == "20"
    assert notebook.refresh() == ["b", "d"]
    assert (notebook.value("z"), notebook.value("id(other)")) == ("30", other)
    assert (notebook.stale(), notebook.refresh()) == ([], [])

    notebook.run(a="x = 3", b="y = x + 1")
    assert (notebook.refresh(), notebook.value("z"), notebook.stale()) == (["d"], "40", [])


@pytest.mark.parametrize("snapshots", [True, False])
def test_an_edited_cell_that_changes_its_own_input_starts_over(workspace, snapshots):
    notebook = Notebook(workspace.start(snapshots=snapshots))
    notebook.run(a="rows = [1, 2, 3]")
    notebook.ask("variables")
    notebook.run(b="rows = rows[1:]", c="rows.append(9)", d="total = sum(rows)")
    notebook.run(b="rows = rows[:-1]")
    assert notebook.stale() == ["rows", "total"]
    notebook.refresh()
    assert (notebook.value("rows, total"), notebook.stale()) == ("[1, 2, 9] 12", [])


def test_a_name_that_is_overwritten_on_the_way_comes_back(notebook):
    notebook.run(a="n = 2", b="for i in range(n): last = i", c="i = 'mine'")
    notebook.run(a="n = 5")
    assert notebook.refresh() == ["b"]
    assert (notebook.value("i, last"), notebook.stale()) == ("mine 4", [])


def test_a_changed_file_a_dropped_name_and_a_failure(workspace, notebook):
    workspace.write("raw.txt", "1")
    notebook.run(a="raw = open('raw.txt').read()", b="n = int(raw)", c="p = q = 1")
    notebook.run(c="p = 2")
    workspace.write("raw.txt", "word")
    assert notebook.refresh() == ["a", "b"]
    states = {each["name"]: each["state"] for each in notebook.answer["variables"]}
    assert states == {"raw": "refreshed", "n": "failed", "q": "skipped"}
    workspace.write("raw.txt", "7")
    notebook.refresh()
    assert (notebook.value("n"), notebook.stale()) == ("7", ["q"])
    assert "notebook" in workspace.cli("refresh", "--variables", status=1).stderr
    assert "skipped" in workspace.cli("refresh", "--variables", "-n", status=1).stdout


def test_files_take_the_new_code_only_under_strict(workspace, notebook):
    workspace.write("raw.txt", "1")
    notebook.run(a="unit = 'g'", b="open('out.txt', 'w').write(open('raw.txt').read() + unit)")
    notebook.run(a="unit = 'kg'")
    workspace.write("raw.txt", "2")
    assert "--strict" in workspace.cli("refresh").stdout
    assert (workspace / "out.txt").read_text() == "2g"
    workspace.cli("status", "--strict", "--check", status=1)
    workspace.cli("refresh", "--strict")
    assert (workspace / "out.txt").read_text() == "2kg"
    workspace.cli("status", "--strict", "--check")
