"""`cellgate report`, opened from a file in a real browser."""

import json
import re
import socket

import pytest

from support import Workspace

pytestmark = [pytest.mark.current, pytest.mark.browser, pytest.mark.needs("dot")]

ANALYSIS = {
    "imports": "import pandas as pd\nimport matplotlib.pyplot as plt",
    "load": 'rain = pd.read_csv("data/rain.csv")\nrain',
    "stations": 'stations = open("data/stations.txt").read().split()\nlen(stations)',
    "typo": "rain.millimetres.sum()",
    "clean": 'wet = rain[rain.mm > 50]\nwet.to_csv("wet.csv", index=False)',
    "plot": (
        'axes = pd.read_csv("wet.csv").plot.bar(x="month", y="mm", figsize=(6, 2))\n'
        'axes.figure.savefig("wet.png")'
    ),
    "list": 'with open("stations.md", "w") as page:\n    page.write(", ".join(stations))',
    "progress": 'print("step 1\\rstep 2\\n\\x1b[31mred alert\\x1b[0m")',
    "flood": 'print("first", "é" * 200_000, "last")',
    "crash": "import os; os.abort()",
}


def open_report(window, workspace, *arguments, **options):
    workspace.cli("report", "-o", workspace.outside / "report.html", *arguments, **options)
    page = window.new_page()
    page.on("pageerror", lambda error: pytest.fail(f"the page's script failed: {error}"))
    page.goto((workspace.outside / "report.html").as_uri())
    return page


def shown_cells(page):
    return page.locator("article:not([hidden])").evaluate_all("all => all.map(cell => cell.id)")


def choose(page, path):
    page.locator("#files").get_by_role("button", name=path, exact=True).click()


@pytest.fixture(scope="module")
def analysis():
    """A workspace in which ANALYSIS has run; `ids` has each cell's id by its name there."""
    with Workspace() as workspace:
        rows = enumerate([58, 46, 41, 47, 60, 80, 87, 103, 82, 93, 85, 54], 1)
        workspace.write("data/rain.csv", "month,mm\n" + "".join(f"{m},{mm}\n" for m, mm in rows))
        workspace.write("data/stations.txt", "Blindern Tryvann")
        kernel = workspace.start(env={"JPY_SESSION_NAME": "rainfall.ipynb"})
        kernel.run("hidden_probe = 1", silent=True)
        workspace.ids = {
            name: kernel.run(code).record["cell_id"] for name, code in ANALYSIS.items()
        }
        kernel.shutdown()
        yield workspace


def test_cells_come_with_their_outputs_figures_and_costs(window, expect, analysis, screenshot):
    (analysis / "wet.png").write_text("overwritten since")
    page = open_report(window, analysis)
    screenshot(page, "ten-cells")
    cell = {name: page.locator(f"#{cell_id}") for name, cell_id in analysis.ids.items()}
    assert shown_cells(page) == list(analysis.ids.values())
    expect(page.locator("#totals")).to_contain_text("did not complete2")
    expect(page.locator("h3")).to_contain_text("rainfall.ipynb")
    expect(page.locator(".runner")).to_contain_text(re.compile(r"pandas \d"))
    expect(cell["load"].locator(".cost")).to_contain_text(re.compile(r"\d m?s · [\d.]+ MB"))
    expect(cell["load"].locator(".paths")).to_have_text("read data/rain.csv")

    cell["load"].scroll_into_view_if_needed()
    expect(cell["load"].frame_locator("iframe").locator("tbody tr")).to_have_count(12)
    cell["plot"].scroll_into_view_if_needed()
    expect(cell["plot"].locator("img")).to_have_count(2)
    expect(cell["plot"].locator("figure img")).to_have_js_property("naturalWidth", 600)
    expect(cell["typo"].locator(".error")).to_contain_text("AttributeError")
    expect(cell["progress"].locator(".stdout")).to_have_text("step 2\nred alert")
    expect(cell["progress"].locator(".ink1")).to_have_text("red alert")
    expect(cell["flood"].locator(".outputs")).to_have_text(
        re.compile(r"^\s*first é+\d+ bytes are left out here.*?é+ last\s*$", re.S)
    )

    page.locator(".chart a.bad").last.click()
    expect(cell["crash"]).to_be_in_viewport()
    expect(cell["crash"].locator(".state")).to_have_text("worker_died")
    cell["crash"].get_by_text("attempt", exact=True).click()
    expect(cell["crash"].locator("dl")).to_contain_text(re.compile("a-[0-9a-f]{12}"))


def test_search_narrows_the_cells(window, expect, analysis):
    page = open_report(window, analysis)
    for words, names in {
        "RED alert": ["progress"],
        "wet.csv savefig": ["plot"],
        "data/rain.csv": ["load"],
        "worker_died": ["crash"],
        analysis.ids["list"][:10]: ["list"],
        "(no such [thing": [],
    }.items():
        page.get_by_role("searchbox").fill(words)
        assert shown_cells(page) == [analysis.ids[name] for name in names]
    expect(page.get_by_text("No cell matches.")).to_be_visible()
    page.get_by_role("searchbox").clear()
    page.get_by_label("Problems only").check()
    assert shown_cells(page) == [analysis.ids["typo"], analysis.ids["crash"]]
    expect(page.locator("#count")).to_have_text("2 of 10 cells")


def test_clicking_a_file_lights_up_what_made_it(window, expect, analysis, screenshot):
    page = open_report(window, analysis)
    page.locator("#drawing .file").filter(has_text="wet.png").click()
    screenshot(page, "lineage")
    why = analysis.json("why", "wet.png")[0]
    assert shown_cells(page) == [cell["cell_id"] for cell in why["cells"]]
    lit = page.locator("#drawing .file.lit text:first-of-type").all_text_contents()
    assert sorted(lit) == ["data/rain.csv", "wet.csv", "wet.png"]
    expect(page.locator("#drawing .cell.lit")).to_have_count(len(why["cells"]))
    expect(page.locator("#tree")).to_contain_text("read data/rain.csv")
    frame = page.locator("#drawing").bounding_box()
    for node in page.locator("#drawing .node.lit").all():
        box = node.bounding_box()
        for start, extent in ("x", "width"), ("y", "height"):
            assert 0 <= box[start] - frame[start] <= frame[extent] - box[extent]

    choose(page, "stations.md")
    assert shown_cells(page) == [analysis.ids["stations"], analysis.ids["list"]]
    page.locator("#chosen").click()
    assert len(shown_cells(page)) == 10
    expect(page.locator("#drawing .lit")).to_have_count(0)


def test_a_search_finds_what_is_shown_wherever_it_is(window, expect, analysis, screenshot):
    page = open_report(window, analysis)
    expect(page.locator("#inert")).to_have_count(0)
    page.get_by_role("searchbox").fill("align")
    assert shown_cells(page) == []
    choose(page, "stations.md")
    assert len(shown_cells(page)) == 2
    page.set_viewport_size({"width": 420, "height": 700})
    page.get_by_role("searchbox").press_sequentially("red alert")
    assert shown_cells(page) == [analysis.ids["progress"]]
    hit = page.locator(f"#{analysis.ids['progress']}")
    expect(hit.locator(".place")).to_have_text("rainfall.ipynb [8]")
    for part in hit, page.get_by_role("searchbox"):
        expect(part).to_be_in_viewport(ratio=1)
    screenshot(page, "narrow-search")


def test_in_a_sandbox_as_jupyterlab_shows_it(window, expect, analysis, screenshot):
    """Its viewer gives the page no origin, and scripts only after Trust HTML."""
    report = analysis.cli("report", "-o", "-").stdout
    page = window.new_page()
    show = """([report, sandbox]) => document.body.replaceChildren(Object.assign(
        document.createElement('iframe'), {sandbox, srcdoc: report, width: 1200, height: 800}))"""
    page.evaluate(show, [report, ""])
    viewer = page.frame_locator("iframe")
    expect(viewer.get_by_text("Trust HTML")).to_be_in_viewport()
    page.evaluate(show, [report, "allow-scripts"])
    expect(viewer.get_by_role("searchbox")).to_be_visible()
    cell = viewer.locator(f"#{analysis.ids['load']}")
    cell.scroll_into_view_if_needed()
    expect(cell.locator("iframe")).to_have_attribute("style", re.compile("height"))
    table = cell.frame_locator("iframe").locator("table")
    assert 250 < table.bounding_box()["height"] <= cell.locator("iframe").bounding_box()["height"]
    screenshot(page, "sandboxed")


RICH = """\
import numpy as np, plotly.graph_objects as go
from IPython.display import Markdown
display(Markdown('''# Rain
It was **wet** in `June`.

- one
  - <b>two</b>

|a|b|
|-|-|
|1|2|'''))
months = ["May", "June", "July"]
traces = [go.Bar(x=months, y=np.array([60, 80, 87]), name="mm"), go.Scatter(x=months, y=[9, 50, 2])]
go.Figure(traces, {"title": "By month"}).show()
go.Figure(go.Pie(values=[1, 2]), {"title": "Shares"}).show()"""


def test_markdown_is_set_and_plotly_is_sketched(window, expect, workspace, kernel, screenshot):
    kernel.run(RICH).ok()
    page = open_report(window, workspace)
    page.locator("article").scroll_into_view_if_needed()
    for selector, text in {"h4": "Rain", "strong": "wet", "li li": "<b>two</b>", "th": "a"}.items():
        expect(page.locator(f".prose {selector}").first).to_have_text(text)
    chart, pie = page.locator(".plotly").all()
    expect(chart).to_contain_text(re.compile("By month.*MayJuneJuly020406080.*This is a sketch"))
    assert chart.locator("g path").first.get_attribute("d").count("z") == 3
    expect(chart.locator("polyline")).to_be_visible()
    expect(pie).to_contain_text(re.compile("Shares.*pie.*cellgate export"))
    screenshot(page, "rich")


def test_without_graphviz_there_is_the_tree(window, expect, analysis):
    page = open_report(window, analysis, env={"PATH": analysis.outside})
    expect(page.locator("#drawing")).to_have_count(0)
    expect(page.locator("#tree")).to_contain_text("data/stations.txt")
    choose(page, "wet.csv")
    expect(page.locator("#tree")).not_to_contain_text("data/stations.txt")
    page.locator("#tree a").filter(has_text=analysis.ids["load"]).click()
    expect(page.locator(f"#{analysis.ids['load']}")).to_be_in_viewport()


def test_it_reads_with_scripts_turned_off(browser, expect, analysis):
    with browser.new_context(java_script_enabled=False) as window:
        page = open_report(window, analysis)
        expect(page.locator(f"#{analysis.ids['load']} .outputs")).to_contain_text("58")
        expect(page.locator("#drawing svg")).to_be_visible()
        expect(page.locator("#search")).to_be_hidden()


def test_options_choose_the_cells(window, expect, analysis):
    assert "hidden_probe" not in analysis.cli("report", "-o", "-").stdout
    assert "hidden_probe" in analysis.cli("report", "--all", "-o", "-").stdout
    assert analysis.json("report") == [{"path": "cellgate-report.html", "cells": 10}]
    assert (analysis / "cellgate-report.html").read_text().startswith("<!DOCTYPE html>")
    page = open_report(window, analysis, "--last", "2", "--session", "latest")
    assert shown_cells(page) == [analysis.ids["flood"], analysis.ids["crash"]]
    expect(page.locator("main > .note")).to_contain_text("the latest 2 cells")
    assert "--last" in analysis.cli("report", "--last", "some", status=2).stderr
    assert "missing" in analysis.cli("report", "-o", "missing/report.html", status=1).stderr


def active_content(address):
    """Outputs that each try to run a script or to reach `address`."""
    run = "top.document.title = 'ran'; console.log('ran')"
    html = f"""<p>kept text</p><script>{run}</script><script src="{address}"></script>
        <img src="{address}" onerror="{run}"><svg onload="{run}"><image href="{address}"/></svg>
        <link rel="stylesheet" href="{address}"><link rel="preconnect" href="{address}">
        <meta http-equiv="refresh" content="0;url={address}"><iframe src="{address}"></iframe>
        <style>@import "{address}"; body {{ background: url({address}) }}
            nav, article {{ display: none }}</style>
        <video src="{address}" poster="{address}"></video><object data="{address}"></object>
        <a href="{address}">a link</a><form action="{address}"><button>a form</button></form>"""
    svg = f"""<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30" onload="{run}">
        <script>{run}</script><image href="{address}" width="9" height="9"/></svg>"""
    return [
        {"text/html": html},
        {"image/svg+xml": svg},
        {"image/png": f'" onerror="{run}" x="'},
        {"application/javascript": run},
        {"text/markdown": f"![]({address})<script>{run}</script>"},
    ]


def test_what_was_recorded_cannot_run_or_fetch(window, expect, workspace):
    markup = "<img src=x onerror=console.log('ran')>\"'&amp;<!--<script>"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        bundles = active_content(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        workspace.write("bundles.json", json.dumps(bundles))
        kernel = workspace.start(env={"JPY_SESSION_NAME": markup})
        kernel.run(
            "import json\nbundles = json.load(open('bundles.json'))\ndisplay(*bundles, raw=True)\n"
            "open('drawn.svg', 'w').write(bundles[1]['image/svg+xml']);"
        ).ok()
        code = f"# </script></pre>{markup}\nopen({markup!r}, 'w').close()\nprint({markup!r})"
        kernel.run(code).ok()
        logged = []
        window.on("console", lambda message: logged.append(message.text))
        page = open_report(window, workspace)

        page.locator("article").first.scroll_into_view_if_needed()
        recorded = page.frame_locator("article iframe")
        expect(recorded.get_by_text("kept text")).to_be_visible()
        recorded.get_by_text("a link").click()
        recorded.get_by_text("a form").click()
        for picture in page.locator("img[src^='data:image/svg']").all():
            picture.scroll_into_view_if_needed()
            expect(picture).to_have_js_property("naturalWidth", 40)
        choose(page, markup)
        expect(page.locator("#tree")).to_contain_text(markup)
        last = page.locator("article").last
        assert last.locator(".source").text_content() == code
        assert last.locator(".stdout").text_content() == markup + "\n"
        expect(page.locator("h3")).to_contain_text(markup)
        expect(page.locator("nav")).to_be_visible()
        # The listener never answers, so a frame that had asked it for anything would not load.
        for frame in page.frames:
            frame.wait_for_load_state("load")

        assert [frame.url for frame in page.frames[1:]] == ["about:srcdoc"]
        assert page.title() == "project · cellgate report"
        assert "ran" not in logged
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_progress_bar_shows_as_it_was_left(workspace, kernel):
    kernel.run(r"print('\x1b[32m 50%\r100%\r\x1b(B\x1b[m\ndone')").ok()
    page = workspace.cli("report", "-o", "-").stdout
    assert '<pre class="stdout">\n<span class="ink2">100%</span>\ndone\n</pre>' in page


def test_a_forgotten_cell_is_not_in_the_page(workspace, kernel):
    cell = kernel.run("print('sesame' + '-42')").record["cell_id"]
    workspace.cli("forget", cell)
    page = workspace.cli("report", "-o", "-").stdout
    assert "sesame" not in page
    assert "erased with cellgate forget" in page


def test_a_thousand_cells(window, expect, workspace, kernel, screenshot):
    """A hundred strands of ten cells, each of which ends in a file."""
    strand = [
        "total_{n} = {n}",
        *["total_{n} += 1\nprint('strand {n} is at', total_{n})"] * 7,
        "display({{'text/html': f'<table><td>table {n}'}}, raw=True)",
        "with open('result-{n}.txt', 'w') as file:\n    file.write(str(total_{n}))",
    ]
    requests = [kernel.submit(code.format(n=n)) for n in range(100) for code in strand]
    ids = [kernel.finish(request).ok().record["cell_id"] for request in requests]
    page = open_report(window, workspace)
    screenshot(page, "thousand-cells")
    assert shown_cells(page) == ids
    assert page.locator("iframe").count() < 10

    choose(page, "result-0.txt")
    assert shown_cells(page) == [*ids[:8], ids[9]]
    expect(page.locator("#tree a")).to_have_count(9)
    choose(page, "result-99.txt")
    expect(page.locator("#drawing .cell.lit")).to_have_count(9)
    page.locator("#chosen").click()
    page.get_by_role("searchbox").fill("table 77")
    assert shown_cells(page) == [ids[778]]
    expect(page.frame_locator(f"#{ids[778]} iframe").locator("td")).to_have_text("table 77")
