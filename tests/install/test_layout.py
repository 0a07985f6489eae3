"""The source tree is as docs/architecture.md describes it."""

import re

from support import SOURCE


def documented_uses():
    page = (SOURCE / "docs/architecture.md").read_text()
    layout = page[page.index("## Layout") : page.index("## The transaction")]
    rows = dict(re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|$", layout, re.MULTILINE))
    return {
        folder: set(rows) - {folder} if "all" in uses else set(re.findall(r"`(\w+)`", uses))
        for folder, uses in rows.items()
    }


def test_each_folder_includes_only_what_the_page_allows():
    uses = documented_uses()
    assert set(uses) == {folder.name for folder in (SOURCE / "src").iterdir()}
    strays = [
        f"{path.relative_to(SOURCE)} includes {used}/"
        for folder, allowed in uses.items()
        for path in (SOURCE / "src" / folder).rglob("*.[ch]")
        for used in re.findall(r'#include "(\w+)/', path.read_text())
        if used not in {folder, "base", *allowed}
    ]
    assert strays == []


def test_dependencies_point_one_way():
    uses = documented_uses()
    above = set(uses)
    for folder, allowed in uses.items():
        above.remove(folder)
        assert not allowed & above, folder
