"""diff, between versions of a file and between runs of a cell."""

import base64
import csv
import gzip
import io
import random
import re

import pexpect
import pytest

from support.filing import run

RAIN = "station,day,mm\nOslo,1,4.5\nOslo,2,0\nBergen,1,19\nBergen,2,22\n"


def rewrite(kernel, name, *contents):
    cells = []
    for content in contents:
        content = content.encode() if isinstance(content, str) else content
        cells.append(run(kernel, f"with open({name!r}, 'wb') as f: f.write({content!r})").record)
    return [cell["cell_id"] for cell in cells]


@pytest.fixture
def table_of(shared_workspace, shared_kernel):
    def compare(old, new, name="t.csv"):
        rewrite(shared_kernel, name, old, new)
        return shared_workspace.json("diff", name)[0]["table"]

    return compare


def rows_of(table):
    return [
        (
            row["change"],
            row["old_line"],
            row["new_line"],
            [tuple(f.values()) for f in row["fields"]],
        )
        for row in table["rows"]
    ]


def shown(result, kind="text/plain"):
    return "\n".join(display[kind] for display in result.displays)


def test_text_goes_by_line_from_the_last_other_content_to_the_disk(workspace, kernel):
    cells = rewrite(kernel, "a.txt", "one\n", "one\ntwo\n", "one\n2\n", "one\n2\n")
    first, second, _, last = (line["version"] for line in workspace.json("versions", "a.txt"))
    [answer] = workspace.json("diff", "a.txt")
    assert answer["patch"] == "@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    assert (answer["old"]["version"], answer["old"]["cell_id"]) == (second, cells[1])
    assert (answer["new"]["version"], answer["identical"]) == (last, False)
    assert workspace.cli("diff", "a.txt", first).stdout.endswith(" one\n+2\n")
    by_hash = workspace.cli("diff", "a.txt", answer["old"]["sha256"][:8], first).stdout
    assert by_hash.endswith(" one\n-two\n")
    assert "They are identical." in workspace.cli("diff", "a.txt", last).stdout

    workspace.write("a.txt", "one\n2\nby hand\n")
    [answer] = workspace.json("diff", "a.txt")
    assert (answer["old"]["version"], answer["new"]["version"]) == (last, None)
    assert answer["patch"].endswith("+by hand\n")
    (workspace / "a.txt").unlink()
    [answer] = workspace.json("diff", "a.txt")
    assert (answer["new"], answer["patch"]) == (None, "@@ -1,2 +0,0 @@\n-one\n-2\n")


def test_what_cannot_be_compared_is_refused_with_the_cause(workspace, kernel):
    run(kernel, "import os; os.mkdir('d'); open('d/a', 'w').close()")
    for arguments, cause in {
        ("nothing",): "no cell has read or changed nothing",
        ("d",): "is a folder",
        ("d/a", "99"): "has no version 99",
        ("1",): "name two",
        ("1", "99"): "there is no cell '99'",
    }.items():
        assert cause in workspace.cli("diff", *arguments, status=1).stderr


def test_a_table_goes_by_row_and_column(shared_workspace, table_of):
    new = "station,day,rain,wind\nOslo,1,4.5,3\nOslo,2,0.5,3\n"
    new += "Bergen,1,19,8\nBergen,2,22,9\nMoss,1,2,1\n"
    table = table_of(RAIN, new)
    assert table["columns_added"] == ["wind"]
    assert table["columns_renamed"] == [{"old": "mm", "new": "rain"}]
    assert [row[:3] for row in rows_of(table)] == [("changed", 3, 3), ("added", None, 6)]
    assert rows_of(table)[0][3] == [("rain", "0", "0.5")]
    printed = shared_workspace.cli("diff", "t.csv").stdout
    assert "Rows: 4 before, 5 after; 1 added, 1 changed." in printed
    assert re.search(r"3 +changed +Oslo, 2 +rain +0 +0\.5", printed)


SAVINGS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "title": lambda text: "Rain in May,,\n,,\n" + text,
    "comment": lambda text: "# made by hand, in May\n" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no last break": lambda text: text.rstrip(),
    "padded": lambda text: text.replace("\n", ",,\n"),
    "latin-1": lambda text: text.replace("Oslo", "Tromsø").encode("latin-1"),
    "break in a field": lambda text: text.replace("Oslo", '"Os\nlo, ""N"""'),
    "rows named as R does": lambda text: re.sub(r"\n(?=(.+,\d),)", r'\n"\1",', text),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_one_field_is_one_change_however_the_table_was_saved(table_of, saving):
    save = SAVINGS[saving]
    table = table_of(save(RAIN), save(RAIN.replace("19", "91")))
    assert [row[3] for row in rows_of(table)] == [[("mm", "19", "91")]]


def test_saving_a_table_in_another_way_changes_no_field(shared_workspace, table_of):
    assert table_of(RAIN, SAVINGS["windows"](SAVINGS["quotes"](RAIN)))["rows"] == []
    assert "Every field is the same" in shared_workspace.cli("diff", "t.csv").stdout
    assert table_of(RAIN, "Rain\n" + RAIN)["title_changed"]
    assert table_of("a,b\n1,2\n", "b,a\n2,1\n")["columns_moved"]
    assert rows_of(table_of("a,b\n1,2\n", "a,b\n1, 2\n"))[0][3] == [("b", "2", " 2")]


def test_rows_are_followed_when_they_move_or_are_numbered_anew(table_of):
    table = table_of(",x\n0,a\n1,b\n2,c\n", ",x\n0,b\n1,c\n")
    assert [row[:3] for row in rows_of(table)] == [("removed", 2, None)]
    table = table_of("id\tv\n1\ta\n2\tb\n3\tc\n", "id\tv\n3\tz\n1\ta\n2\tb\n", "t.tsv")
    assert rows_of(table) == [("changed", 4, 2, [("v", "c", "z")])]
    table = table_of("x,y\n1,2\n3,4\n", "x,y\n10,20\n30,40\n")
    assert [row[:3] for row in rows_of(table)] == [("changed", 2, 2), ("changed", 3, 3)]
    table = table_of("1,2\n3,4\n", "3,4\n")
    assert [row[:3] for row in rows_of(table)] == [("removed", 1, None)]
    table = table_of(gzip.compress(b"a,b\n1,2\n"), gzip.compress(b"a,b\n1,3\n"), "t.csv.gz")
    assert rows_of(table) == [("changed", 2, 2, [("b", "2", "3")])]


def test_a_table_that_ends_inside_quotes_goes_by_line(shared_workspace, table_of):
    assert table_of(RAIN, RAIN + '"Moss,1\n') is None
    assert shared_workspace.cli("diff", "t.csv").stdout.endswith('+"Moss,1\n')


def test_the_listed_changes_turn_the_old_table_into_the_new(table_of):
    chance = random.Random(16)

    def text(rows):
        csv.writer(out := io.StringIO()).writerows([["a", "b", "c"], *rows])
        return out.getvalue()

    for _ in range(40):
        values = ["", "x", 'q"', "a,b", "\\t", "\t", *map(str, range(chance.choice([1, 500])))]
        old = [chance.choices(values, k=3) for _ in range(chance.randrange(12))]
        new = [[chance.choice([v] * 8 + values[:2]) for v in row] for row in old]
        new = [row for row in new if chance.random() < 0.8] + [chance.choices(values, k=3)]
        if chance.random() < 0.3:
            chance.shuffle(new)
        if old == new:
            continue
        changes = rows_of(table_of(text(old), text(new)))
        gone = {change[1] for change in changes}
        rebuilt = [row for line, row in enumerate(old, 2) if line not in gone]
        for _, old_line, new_line, fields in (change for change in changes if change[2]):
            row = dict(zip("abc", old[old_line - 2] if old_line else ""))
            rebuilt.insert(new_line - 2, list((row | {f[0]: f[2] for f in fields}).values()))
        assert rebuilt == new, (old, changes)


def test_other_files_give_sizes_and_hashes(workspace, kernel):
    rewrite(kernel, "a.bin", b"\0abc", b"\0abde")
    printed = workspace.cli("diff", "a.bin").stdout
    assert re.search(r"4 B, sha256 \w{12}\n.*5 B, sha256 \w{12}\nThey differ from byte 4", printed)


def test_a_file_past_the_version_limit_says_why_it_is_not_compared(workspace):
    rewrite(workspace.start(version_limit=8), "big.txt", "a" * 20, "b" * 30)
    [answer] = workspace.json("diff", "big.txt")
    assert (answer["old"]["size"], answer["new"]["size"], answer["patch"]) == (20, 30, None)
    assert "version_limit" in workspace.cli("diff", "big.txt").stdout


def test_a_notebook_gets_images_side_by_side_and_text_that_stays_text(kernel):
    images = [b"<svg><script>1</script></svg>", b"<svg/>"]
    rewrite(kernel, "a.svg", *images)
    html = shown(run(kernel, "%cellgate diff a.svg"), "text/html")
    urls = re.findall(r'<img [^>]*src="data:image/svg\+xml;base64,([^"]*)"', html)
    assert list(map(base64.b64decode, urls)) == images and "<script" not in html

    rewrite(kernel, "a.txt", "", "<b>\x1b[2J\n" * 300)
    result = run(kernel, "%cellgate diff a.txt")
    assert "<b>" not in shown(result, "text/html") and "\x1b" not in shown(result)
    assert shown(result).endswith("and 101 more lines; --all shows them")
    assert shown(run(kernel, "%cellgate diff a.txt --all")).count("+<b>") == 300

    rewrite(kernel, "a.csv", "k,v\n1,a\n", "k,v\n1,<i>\n")
    html = shown(run(kernel, "%cellgate diff a.csv"), "text/html")
    assert "<table" in html and "<i>" not in html


def test_a_terminal_gets_colours_and_no_other_control_sequence(workspace, kernel):
    rewrite(kernel, "a.txt", "a\tb\r\n", "a\t\x1b[2J\x1b[8m\r\n")
    env = workspace.environment({"TERM": "xterm", "NO_COLOR": None})
    printed = pexpect.run(f"{workspace.program} diff a.txt", cwd=workspace.path, env=env)
    assert b"\x1b[32m+a\x1b[0m\t\x1b[32m\\x1b[2J\\x1b[8m\x1b[0m\r\n" in printed


def test_no_credential_is_shown_or_hashed(workspace, kernel):
    rewrite(kernel, ".env", "TOKEN=hunter1\n", "TOKEN=hunter2\n")
    rewrite(kernel, "notes.txt", "harmless\n")
    workspace.write(".env", "TOKEN=hunter3\n")
    workspace.write("notes.txt", "-----BEGIN PRIVATE KEY-----\nhunter4\n")
    for name in (".env", "notes.txt"):
        printed = workspace.cli("diff", name).stdout
        [answer] = workspace.json("diff", name)
        assert "credential" in printed and "hunter" not in printed + str(answer)
        assert answer["new"]["sha256"] is None


@pytest.mark.needs("bwrap")
def test_an_agent_compares_the_workspaces_files_and_no_others(workspace, kernel):
    (private := workspace.outside / "private.txt").write_text("hunter1\n")
    run(kernel, f"open({str(private)!r}).read()")
    private.write_text("hunter22\n")
    agent = workspace.start(agent=True)
    rewrite(agent, "a.txt", "one\n", "two\n")
    assert "-one\n+two" in shown(run(agent, "%cellgate diff a.txt"))
    (workspace / "a.txt").unlink()
    (workspace / "a.txt").symlink_to(private)
    for name in (private, "a.txt"):
        assert "hunter" not in repr(agent.run(f"%cellgate diff {name}").iopub)
    assert "outside the workspace" in agent.run(f"%cellgate diff {private}").stderr


def test_two_runs_of_a_cell(workspace):
    def install(version):
        metadata = f"Metadata-Version: 2.1\nName: gauge\nVersion: {version}\n"
        folder = workspace.outside / version / f"gauge-{version}.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(metadata)
        return workspace.start(env={"PYTHONPATH": folder.parent})

    code = """
        from IPython.display import Image, display
        total = scale * int(open('in.txt').read()) + len(open('same.txt').read())
        print({}, file=open('out.txt', 'w', buffering=1))
        print(total)
        display(Image(data=b'\\x89PNG' + bytes([total]), format='png'))
    """
    workspace.write("same.txt", "")
    setters, cells = [], []
    for number, written in ((1, "total"), (2, "-total")):
        kernel = install(f"{number}.0")
        workspace.write("in.txt", str(number))
        setters.append(run(kernel, "scale = 10").record["cell_id"])
        cells.append(run(kernel, code.format(written)).record["cell_id"])
        kernel.shutdown()
    [answer] = workspace.json("diff", *cells)
    assert "\n-print(total, file" in answer["code"] and "\n+print(-total, file" in answer["code"]
    inputs = [line["version"] for line in workspace.json("versions", "in.txt")]
    assert answer["inputs"] == [{"name": "in.txt", "old": inputs[0], "new": inputs[1]}]
    assert answer["variables"] == [{"name": "scale", "old": setters[0], "new": setters[1]}]
    assert answer["packages"] == [{"name": "gauge", "old": "1.0", "new": "2.0"}]
    assert [entry["name"] for entry in answer["written"]] == ["out.txt"]
    assert re.search(r"-10\n\+20\n.*\n-\[image/png \w+\]\n\+\[image/png", answer["output"])
    assert answer["old"]["seconds"] > 0 and answer["unknown"] == {}
    assert "  gauge: 1.0 → 2.0\n" in workspace.cli("diff", *cells).stdout
    assert workspace.cli("diff", cells[0], cells[0]).stdout.count(": the same\n") == 6
    result = run(workspace.start(), f"%cellgate diff {cells[0]} {cells[1]}")
    assert shown(result, "text/html").count("<img") == 2

    workspace.cli("forget", cells[0])
    [answer] = workspace.json("diff", *cells)
    assert (answer["code"], answer["unknown"]["output"]) == (None, "it was forgotten")
