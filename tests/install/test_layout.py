"""The source tree is as docs/architecture.md describes it."""

import ast
import re
from importlib.util import resolve_name

import pytest

from support import SOURCE

PAGE = (SOURCE / "docs/architecture.md").read_text()
RUNNER = SOURCE / "src/runners/python/cellgate_runner"


def documented_uses(heading, open_to_all):
    table = PAGE[PAGE.index(f"| {heading} | Its job") :].partition("\n\n")[0]
    rows = re.findall(r"^\| `([\w/]+)` \|[^|]*\|([^|]*)\|$", table, re.MULTILINE)
    names = [name for name, _ in rows]
    return {
        name: {*names[: min(at, open_to_all)], *re.findall(r"`([\w/]+)`", uses)}
        | (set(names[:at]) if uses.strip() == "all" else set())
        for at, (name, uses) in enumerate(rows)
    }


FOLDERS = documented_uses("Folder", open_to_all=4)
SUBPACKAGES = documented_uses("Subpackage", open_to_all=1)


def folder_of(path):
    """A runner's own folders are its business."""
    return "runners" if path.startswith("runners/") else path.rpartition("/")[0]


def imported_subpackages(path):
    """An import that only the type checker makes is no dependency."""
    package = ".".join(path.relative_to(RUNNER.parent).parts[:-1])
    waiting = [ast.parse(path.read_text())]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.ImportFrom) and node.level > 0:
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}".split(".")[1] for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            waiting.extend(ast.iter_child_nodes(node))


def test_each_folder_includes_only_what_the_page_allows():
    sources = {str(path.relative_to(SOURCE / "src")): path for path in SOURCE.glob("src/**/*.[ch]")}
    assert set(FOLDERS) == set(map(folder_of, sources))
    strays = [
        f"{name} includes {used}"
        for name, path in sources.items()
        for used in re.findall(r'#include "(\w+/[^"]+)"', path.read_text())
        if folder_of(used) not in {folder_of(name), *FOLDERS[folder_of(name)]}
    ]
    assert strays == []


def test_each_subpackage_imports_only_what_the_page_allows():
    assert set(SUBPACKAGES) == {path.parent.name for path in RUNNER.glob("*/*.py")}
    strays = [
        f"{path.relative_to(RUNNER)} imports {used}"
        for path in RUNNER.glob("*/*.py")
        for used in imported_subpackages(path)
        if used not in {path.parent.name, *SUBPACKAGES[path.parent.name]}
    ]
    assert strays == []


@pytest.mark.parametrize("uses", [FOLDERS, SUBPACKAGES], ids=["folders", "subpackages"])
def test_dependencies_point_one_way(uses):
    below = set()
    for name, allowed in uses.items():
        assert allowed <= below, name
        below.add(name)


def test_the_picture_shows_every_folder():
    picture = PAGE.split("```")[1]
    assert set(re.findall(r"([a-z]+(?:/[a-z]+)*)/", picture)) == set(FOLDERS)


def test_every_file_of_the_runners_is_installed():
    listed = "".join(path.read_text() for path in SOURCE.glob("src/runners/*/local.mk")).split()
    files = [*SOURCE.glob("src/runners/**/*.py"), *SOURCE.glob("src/runners/**/*.R")]
    assert {str(path.relative_to(SOURCE)) for path in files} <= set(listed)


def test_the_transactions_table_has_the_pages_steps():
    section = PAGE.partition("## The transaction")[2].partition("\n## ")[0]
    described = re.findall(r"^\d+\. \*\*(.+?)\*\*", section, re.MULTILINE)
    table = re.findall(r"{step_(\w+),", (SOURCE / "src/cell/transaction.c").read_text())
    assert table == [name.lower().replace(" ", "_") for name in described]
    assert len(table) == 10


def test_the_kernels_files_call_only_those_listed_before_them():
    header = (SOURCE / "src/kernel/internal.h").read_text()
    _, *sections = re.split(r"^/\* (\w+\.c): ", header, flags=re.MULTILINE)
    later = set()
    for name, offers in reversed(list(zip(sections[::2], sections[1::2]))):
        words = set(re.findall(r"\w+", (SOURCE / "src/kernel" / name).read_text()))
        assert words & later == set(), name
        later |= set(re.findall(r"^\w.*?(\w+)(?:\(|;)", offers, re.MULTILINE))
    assert {"request_end", "routing_events", "dispatch_init"} <= later
