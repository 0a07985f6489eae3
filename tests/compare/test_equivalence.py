"""Files that differ only in times and generated ids are equivalent, and no others are."""

import gzip
import io
import random
import struct
import sys
import tarfile
import textwrap
import time
import zipfile
import zlib

import pytest

from support import places

DATE, IDS = "the date of writing", "generated ids"
GZIP, ZIP, TAR = (
    f"the time{s}" for s in (" in the gzip header", "s in the zip archive", "s in the tar archive")
)

# Each program writes its files from one word of data, which looks like what is ignored elsewhere.
WORDS = {
    "date": ("2026-01-31T12:00:00Z", "2026-01-31T12:00:01Z"),
    "pdf": ("/CreationDate (D:20260131120000Z)", "/CreationDate (D:20260131120001Z)"),
    "uuid": ("3a160572-5b92-43c6-86f0-d0ee3f3c1245", "f910969e-653f-42d8-b5d6-c45305c443c4"),
    "marker": ("m50669707e1", "m8b3591cf5a"),
    "table": ("T_55d2d", "T_cc889"),
    "model": ("p1006", "p1007"),
}
CURRENT = """
    import shutil, time, matplotlib.figure, pandas, plotly.graph_objects as go, bokeh.plotting
    from PIL import Image, PngImagePlugin
    def figure(text="", gid=None):
        made = matplotlib.figure.Figure()
        axes = made.subplots()
        axes.imshow([[0, 1], [1, 0]])
        axes.plot([0, 1], "o-", gid=gid)
        axes.scatter(range(50), range(50), c=range(50))
        axes.bar([0], [1], hatch="/")
        axes.set_title(text)
        return made
    figure(date).savefig("figure.svg")
    figure(date).savefig("figure.svgz")
    figure(gid=marker).savefig("gid.svg")
    figure(date).savefig("figure.pdf")
    figure(date).savefig("figure.eps")
    figure().savefig("titled.pdf", metadata={"Title": pdf})
    with matplotlib.rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}):
        figure(f"url(#{marker})").savefig("text.svg")
        figure(date).savefig("fonts.pdf")
    frame = pandas.DataFrame({"created": [date], "n": [1]})
    for name in ("data.csv.gz", "data.zip", "data.tar.gz"):
        frame.to_csv(name)
    frame.to_stata("data.dta", time_stamp=pandas.Timestamp.now())
    frame.to_stata("new.dta", version=118, time_stamp=pandas.Timestamp.now())
    ids = pandas.DataFrame({"id": [table, f'<b id="{table}">']})
    ids.style.highlight_max().to_html("styled.html")
    go.Figure(go.Bar(x=[uuid], y=[1])).write_html("plotly.html")
    custom = go.Figure(go.Bar(y=[1], customdata=[{"id": model}]))
    custom.write_html("custom.html", include_plotlyjs="cdn")
    for _ in range(int(sys.argv[1])):
        plot = bokeh.plotting.figure(x_range=[uuid])
    plot.scatter([uuid], [1])
    bokeh.plotting.save(plot, "bokeh.html", resources="cdn", title="")
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Creation Time", time.ctime())
    notes.add_text("Observed", date)
    Image.new("L", (2, 2)).save("notes.png", pnginfo=notes)
    os.mkdir("folder")
    figure(date).savefig("folder/figure.svg")
    shutil.make_archive("figures", "zip", "folder")
    shutil.make_archive("figures", "gztar", "folder")
    shutil.rmtree("folder")
"""
DEBIAN = """
    import datetime, docx, openpyxl, xlsxwriter
    book = openpyxl.Workbook()
    book.active["B2"] = datetime.datetime.fromisoformat(date[:-1])
    book.iso_dates = True
    book.save("openpyxl.xlsx")
    with xlsxwriter.Workbook("xlsxwriter.xlsx") as book:
        book.add_worksheet().write(0, 0, f'<dcterms:created a="">{date}</dcterms:created>')
    document = docx.Document()
    document.add_paragraph(date)
    document.save("letter.docx")
"""
R = """
    draw <- function(text) { plot(1:3, main = text); invisible(dev.off()) }
    grDevices::pdf("r.pdf"); draw(date)
    grDevices::pdf("plain.pdf", compress = FALSE, useKerning = FALSE); draw(pdf)
    cairo_pdf("cairo.pdf"); draw(date)
    cairo_ps("cairo.ps"); draw(date)
    for (i in seq_len(commandArgs(TRUE))) { svg("cairo.svg"); draw(date) }
    openxlsx::write.xlsx(data.frame(created = date), "openxlsx.xlsx")
    htmlwidgets::saveWidget(htmlwidgets::createWidget("x", list(id = uuid)), "widget.html", FALSE)
    unlink("widget_files", TRUE)
"""
IGNORED = {
    "figure.svg": {DATE, IDS},
    "figure.svgz": {DATE, IDS, GZIP},
    "gid.svg": {DATE, IDS},
    "text.svg": {DATE, IDS},
    "figure.pdf": {DATE},
    "titled.pdf": {DATE},
    "fonts.pdf": {DATE},
    "figure.eps": {DATE},
    "data.csv.gz": {GZIP},
    "data.zip": {ZIP},
    "data.tar.gz": {GZIP},
    "data.dta": {DATE},
    "new.dta": {DATE},
    "styled.html": {IDS},
    "plotly.html": {IDS},
    "custom.html": {IDS},
    "bokeh.html": {IDS},
    "notes.png": {DATE},
    "figures.zip": {DATE, IDS, ZIP},
    "figures.tar.gz": {DATE, IDS, GZIP, TAR},
    "openpyxl.xlsx": {DATE, ZIP},
    "xlsxwriter.xlsx": {DATE},
    "letter.docx": {ZIP},
    "r.pdf": {DATE},
    "plain.pdf": {DATE},
    "cairo.pdf": {DATE},
    "cairo.ps": {DATE},
    "cairo.svg": {IDS},
    "openxlsx.xlsx": {DATE, ZIP},
    "widget.html": {IDS},
}
PLACES = {
    "data.csv.gz": "at line 2, where `0,2026-01-31T12:00:00Z,1` became `0,2026-01-31T12:00:01Z,1`",
    "notes.png": 'in its text "Observed"',
    "openpyxl.xlsx": "in xl/worksheets/sheet1.xml, at line 1, where",
    "figures.zip": "in figure.svg, at line",
    "r.pdf": "in its object 8",
}


def write_all(workspace, name, *, word, tries, zone):
    """`tries` is how many plots a process makes, for the libraries that count them."""
    folder = workspace.outside / name
    folder.mkdir()
    data = "".join(f'{key} = "{words[word]}"\n' for key, words in WORDS.items())
    for python, code in ((sys.executable, CURRENT), (places.SYSTEM_PYTHON, DEBIAN)):
        code = f"import os, sys\n{data}{textwrap.dedent(code)}"
        workspace.execute(python, "-c", code, tries, cwd=folder, env={"TZ": zone})
    workspace.execute("Rscript", "-", tries, input=data + R, cwd=folder, env={"TZ": zone})
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def record(workspace, *states):
    """Has a cell read each state of the files, and returns each file's version numbers."""
    kernel = workspace.start()
    for files in states:
        for name, content in files.items():
            workspace.write(name, content)
        kernel.run(f"for name in {list(files)}: open(name).close()").ok()
        # A command finishes the copying, which the next state would otherwise overtake.
        lines = workspace.json("versions", ".")
    versions = {}
    for line in lines:
        assert line["stored"], line
        versions.setdefault(line["path"], []).append(line["version"])
    return versions


@pytest.mark.current
@pytest.mark.r
def test_what_libraries_write_twice_is_equivalent_unless_its_data_differs(workspace):
    written = write_all(workspace, "first", word=0, tries=1, zone="UTC")
    # A zip's clock ticks every two seconds. Another zone changes a PDF date's length.
    next_tick = time.time() + 2
    changed = write_all(workspace, "other", word=1, tries=1, zone="UTC")
    time.sleep(max(0, next_tick - time.time()))
    rewritten = write_all(workspace, "again", word=0, tries=2, zone="XXX-5:30")
    versions = record(workspace, written, rewritten, changed)
    ignored, places_found = {}, {}
    for name, (first, again, other) in versions.items():
        [same] = workspace.json("diff", name, first, again)
        ignored[name] = set(same["ignored"]) if same["equivalent"] else same["difference"]
        [changed] = workspace.json("diff", name, first, other)
        assert (changed["equivalent"], changed["ignored"]) == (False, []), name
        places_found[name] = changed["difference"]
    assert ignored == IGNORED
    assert {name: places_found[name][: len(place)] for name, place in PLACES.items()} == PLACES
    check_single_bytes(workspace, written, rewritten)


def check_single_bytes(workspace, first, again):
    """The referee knows no format: what is 40 bytes from all that varies cannot be a time or id."""
    chance = random.Random(16)
    originals, damaged = {}, {}
    for name in ("figure.svg", "styled.html", "custom.html", "r.pdf", "figure.eps", "notes.png"):
        old, new = first[name], again[name]
        assert len(old) == len(new)
        steady = [
            at for at in range(40, len(old)) if old[at - 40 : at + 40] == new[at - 40 : at + 40]
        ]
        if name.endswith(".pdf"):
            steady = [at for at in steady if at < new.rindex(b"\nxref")]
        for at in chance.sample(steady, min(20, len(steady))):
            originals[f"{at}-{name}"] = old
            damaged[f"{at}-{name}"] = new[:at] + bytes([new[at] ^ 1]) + new[at + 1 :]
    record(workspace, originals, damaged)
    assert [name for name in damaged if workspace.json("diff", name)[0]["equivalent"]] == []


def zipped(*members, comment=b"", level=zipfile.ZIP_STORED, mode=0o644):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.comment = comment
        for name, content in members:
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            archive.writestr(info, content, level)
    return file.getvalue()


def tarred(name, content=b"", **traits):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        info = tarfile.TarInfo(name)
        info.size = len(content)
        for trait, value in traits.items():
            setattr(info, trait, value)
        archive.addfile(info, io.BytesIO(content))
    return file.getvalue()


def packed_pdf(date, title="a"):
    """As cairo writes since 1.18, with its objects and its table in compressed streams."""
    info = f"<< /Title ({title}) /CreationDate (D:{date}) >>\n"
    head = f"1 0 2 {len(info)} "
    objects = zlib.compress(f"{head}{info}<< /Type /Catalog >>".encode())
    return (
        b"%%PDF-1.7\n3 0 obj\n<< /Type /ObjStm /Length 4 0 R /N 2 /First %d /Filter /FlateDecode >>"
        b"\nstream\n%s\nendstream\nendobj\n4 0 obj\n %d\nendobj\n5 0 obj\n<< /Length 4 /Type /XRef"
        b" /Root 2 0 R /Info 1 0 R >>\nstream\n%s\nendstream\nendobj\nstartxref\n%d\n%%%%EOF\n"
    ) % (len(head), objects, len(objects), struct.pack(">I", len(objects)), 100 + len(objects))


def pdf_with(body, trailer=""):
    objects = f"1 0 obj\n<< >>\nendobj\n2 0 obj\n{body}\nendobj"
    return f"%PDF-1.4\n{objects}\ntrailer\n<< /Info 1 0 R {trailer}>>"


def rds(writer, value):
    return gzip.compress(b"X\n" + struct.pack(">4I", 3, writer, 0x30500, value), mtime=0)


def marks(first, second, used):
    paths = f'<path id="{first}" d="M 0 0"/><path id="{second}" d="M 1 1"/>'
    return f'<svg><defs>{paths}</defs><use xlink:href="#{used}"/></svg>'


A, B, C = "m0123456789", "mabcdef0123", "m5555555555"
TWO = [("a", "1"), ("b", "2")]
ALIKE = {
    "renamed.svg": (marks(A, B, A), marks(B, C, B), IDS),
    "order.zip": (zipped(*TWO), zipped(*TWO[::-1]), "the order in the archive"),
    "level.zip": (zipped(*TWO), zipped(*TWO, level=zipfile.ZIP_DEFLATED), "how it is packed"),
    "long.tar": (tarred("n" * 200, mtime=1.5), tarred("n" * 200, mtime=22.25), TAR),
    "packed.pdf": (packed_pdf("20260131120000Z"), packed_pdf("20270228130101+05'30"), DATE),
    "id.pdf": (pdf_with("1", "/ID [<0a><0a>]"), pdf_with("1", "/ID [<1b><1b>]"), IDS),
    "model.rds": (rds(0x40202, 1), rds(0x40401, 1), "the version of R that wrote it"),
}
TEMPLATES = {
    "dates.csv": "created,2026-01-3{}T12:00:00Z",
    "catalogue.xml": "<metadata><dc:date>2026-01-3{}</dc:date></metadata>",
    "catalogue.html": "<metadata><dc:date>2026-01-3{}</dc:date></metadata>",
    "outside.svg": "<svg><metadata/><dc:date>2026-01-3{}</dc:date></svg>",
    "shown.svg": '<svg><path id="m012345678{}"/></svg>',
    "surface.svg": '<svg>\n <g id="surface{}">\n  <path/></g></svg>',
    "comment.html": '<!-- <table id="T_0123{}"> -->',
    "quoted.html": "<a title='<table id=\"T_0123{}\">'>",
    "area.html": '<textarea><table id="T_0123{}"></textarea>',
    "script.html": "<script>x = '<table id=\"T_0123{}\">'</script>",
    "both.html": '<table id="T_0123{0}"><td>T_0123{0}</td></table>',
    "table.txt": '<table id="T_0123{}">',
    "plain.html": '<div id="3a160572-5b92-43c6-86f0-d0ee3f3c124{}">',
    "core.xml": '<dcterms:created a="">2026-01-3{}</dcterms:created>',
    "late.ps": "%!PS-Adobe-3.0\n%%EndComments\n%%CreationDate: {}\n",
    "note.pdf": pdf_with("<< /Subtype /Text /CreationDate (D:2026013{}) >>"),
    "key.pdf": pdf_with("<< /ID [<0{}>] >>"),
    "page.pdf": pdf_with("<< >>\nstream\n1 0 obj << /CreationDate (D:2026013{}) >>\nendstream"),
    "offset.pdf": pdf_with("1") + "\nstartxref\n{}",
}
UNLIKE = {
    **{name: (text.format(0), text.format(1)) for name, text in TEMPLATES.items()},
    "swapped.svg": (marks(A, B, A), marks(A, B, B)),
    "dangling.svg": (marks(A, B, A), marks(C, B, A)),
    "numbered.svg": (marks(A, B, A), marks(C, B, "id1")),
    "titled.pdf": (packed_pdf("20260131120000Z", "a"), packed_pdf("20260131120001Z", "b")),
    "value.rds": (rds(0x40202, 1), rds(0x40401, 2)),
    "magic.bin": (b"\x1f\x8b\x08\0" + b"1" * 40, b"\x1f\x8b\x08\0" + b"2" + b"1" * 39),
    "second.gz": (
        gzip.compress(b"a") + gzip.compress(b"b"),
        gzip.compress(b"a") + gzip.compress(b"c"),
    ),
    "trailing.gz": (gzip.compress(b"a", mtime=1) + b"x", gzip.compress(b"a", mtime=2) + b"y"),
    "cut.gz": (gzip.compress(b"a" * 99), gzip.compress(b"a" * 99)[:-4]),
    "trailing.zip": (zipped(*TWO) + b"x", zipped(*TWO) + b"y"),
    "cut.zip": (zipped(*TWO), zipped(*TWO)[:-30]),
    "fewer.zip": (zipped(*TWO), zipped(TWO[0])),
    "more.zip": (zipped(TWO[1]), zipped(*TWO)),
    "comment.zip": (zipped(*TWO, comment=b"1"), zipped(*TWO, comment=b"2")),
    "mode.zip": (zipped(*TWO), zipped(*TWO, mode=0o755)),
    "names.zip": (zipped(("2026-01-30", "")), zipped(("2026-01-31", ""))),
    "kinds.zip": (zipped(("kinds.zip", "a")), gzip.compress(b"a")),
    "long.name.tar": (tarred("n" * 200 + "a"), tarred("n" * 200 + "b")),
    "link.tar": (tarred("a", type=b"2", linkname="x"), tarred("a", type=b"2", linkname="y")),
    "trailing.tar": (tarred("a") + b"x", tarred("a") + b"y"),
}


def test_only_the_places_that_a_format_has_for_times_and_ids_are_ignored(workspace):
    cases = ALIKE | UNLIKE
    record(workspace, *({name: case[side] for name, case in cases.items()} for side in (0, 1)))
    answers = {name: workspace.json("diff", name)[0] for name in cases}
    assert not any(answer["identical"] for answer in answers.values())
    found = {name: answer["ignored"] for name, answer in answers.items() if answer["equivalent"]}
    assert found == {name: [case[2]] for name, case in ALIKE.items()}
    assert answers["fewer.zip"]["difference"] == "in that it no longer holds b"
    assert answers["more.zip"]["difference"] == "in that it now holds a"


def test_a_file_that_is_cut_or_scrambled_still_gets_an_answer(workspace):
    chance = random.Random(16)
    originals, damaged = {}, {}
    for name, (old, *_) in (ALIKE | UNLIKE).items():
        old = old.encode() if isinstance(old, str) else old
        for number in range(2):
            at, size = chance.randrange(len(old)), chance.randrange(1, 9)
            originals[f"{number}-{name}"] = old
            rest = chance.randbytes(size) + old[at + size :] if number % 2 else b""
            damaged[f"{number}-{name}"] = old[:at] + rest
    record(workspace, originals, damaged)
    for name in damaged:
        [answer] = workspace.json("diff", name)
        assert answer["equivalent"] or answer["difference"], name


def test_reproduce_tells_equivalent_from_different(workspace, kernel):
    kernel.run("import gzip, time").ok()
    write = "open('{}', 'wb', 0).write(gzip.compress({}, mtime=time.time_ns() % 2**32))"
    kernel.run(write.format("same.gz", "b'1'")).ok()
    kernel.run(write.format("other.gz", "b'at\\n%d' % time.time_ns()")).ok()
    kernel.run("open('copy', 'wb', 0).write(gzip.open('same.gz').read())").ok()

    [same] = workspace.json("reproduce", "same.gz", status=1)
    assert (same["identical"], same["equivalent"], same["ignored"]) == (False, True, [GZIP])
    printed = workspace.cli("reproduce", "same.gz", "--equivalent").stdout
    assert "same.gz is equivalent" in printed and f"differs only in {GZIP}\n" in printed
    [other] = workspace.json("reproduce", "other.gz", "--equivalent", status=1)
    assert (other["equivalent"], other["ignored"]) == (False, [])
    assert other["differences"][0].startswith("other.gz differs at line 2, where `1")
    [copy] = workspace.json("reproduce", "copy")
    assert (copy["identical"], copy["equivalent"], copy["ignored"]) == (True, True, [])
