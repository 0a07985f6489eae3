"""
Pages of the manual as tests.

A `python` block is a cell and an `sh` block is typed in a terminal. The `text` block after either
is all that it shows; without one it must show nothing. In `text`, spacing and blank lines are free,
a cell id stands for one cell throughout, `…` for any text in a line, and a line of `…` for any
lines.
"""

import re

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
