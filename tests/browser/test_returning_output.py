"""Output that a page missed comes back by itself, in JupyterLab and in Notebook 7."""

import json
import os
import re

import pytest
from extension_driver import Screen, address_of, job, project_in, save_notebook
from firefox_driver import firefox

pytestmark = [pytest.mark.current, pytest.mark.browser]

SCRIPT = """\
from IPython.display import HTML
HTML("<b>bold</b><script>document.body.dataset.ran = 'yes'</script>")"""


@pytest.fixture(scope="module")
def lab():
    with project_in("jupyterlab") as project:
        yield project


@pytest.fixture(scope="module")
def notebook7():
    with project_in("notebook") as project:
        yield project


# A notebook of format 4.4 saves no ids of cells.
@pytest.mark.parametrize(("application", "minor"), [("lab", 4), ("notebook7", 5)])
def test_a_closed_tab(window, expect, request, application, minor):
    project = request.getfixturevalue(application)
    code, signal = job(project, "closed")
    sources = ["print('unwanted')", code, "print('queued')"]
    save_notebook(project, "closed.ipynb", sources, minor=minor)
    screen = Screen(window, expect, project, "closed.ipynb")
    screen.run(0)
    screen.command("Clear Cell Output")
    screen.start(1)
    screen.start(2)
    expect(screen.output(1)).to_have_text("first")
    screen.save()
    screen.close()
    signal.write_text("")

    screen = Screen(window, expect, project, "closed.ipynb", is_idle=False)
    expect(screen.output(1)).to_have_text("first second")
    expect(screen.prompt(1)).to_have_text("[*]:")
    signal.write_text("")
    expect(screen.output(2)).to_have_text("queued")
    expect(screen.prompt(1)).to_have_text("[2]:")
    screen.save()
    cells = json.loads((project / "closed.ipynb").read_text())["cells"]
    assert [cell["execution_count"] for cell in cells] == [None, 2, 3]
    assert [len(cell["outputs"]) for cell in cells] == [0, 2, 1]
    assert cells[1]["outputs"][0]["text"] == ["first\n", "second\n", "third\n"]
    assert "cellgate" not in json.dumps(cells) and all(not cell["metadata"] for cell in cells)
    screen.run(0)
    expect(screen.output(0)).to_have_text("unwanted")
    screen.close()


def test_words_stand_in_where_the_kernelspec_offers_no_comm(window, expect, lab, screenshot):
    """As an older cellgate's does not. The notebook is renamed meanwhile."""
    [spec] = lab.home.glob("**/kernels/cellgate-python/kernel.json")
    lab.write(
        spec.parent / "../older/kernel.json",
        json.dumps(json.loads(spec.read_text()) | {"metadata": {}}),
    )
    code, signal = job(lab, "words")
    save_notebook(lab, "words.ipynb", [code, "pass", "%cellgate show [1]"], kernel="older")
    screen = Screen(window, expect, lab, "words.ipynb")
    screen.start(0)
    expect(screen.output(0)).to_have_text("first")
    screen.save()
    screen.close()
    signal.write_text("")
    while "second" not in lab.cli("show", "words.ipynb [1]", "--raw").stdout:
        pass
    signal.write_text("")

    screen = Screen(window, expect, lab, "words.ipynb")
    screen.run(1)
    expect(screen.output(1)).to_contain_text("To see it, run %cellgate show [1]")
    screen.page.locator(".lm-MenuBar-item", has_text="File").click()
    screen.page.locator(".lm-Menu-item", has_text="Rename").click()
    screen.dialog.locator("input").fill("renamed.ipynb")
    screen.dialog.locator(".jp-mod-accept").click()
    expect(screen.page.locator(".lm-TabBar-tab", has_text="renamed.ipynb")).to_be_visible()
    screen.run(2)
    expect(screen.output(2)).to_contain_text(
        re.compile(r"renamed.ipynb \[1\].*second\sthird", re.S)
    )
    expect(screen.page.locator('[class*="cg-"]')).to_have_count(0)
    screenshot(screen.page, "words")
    screen.close()


def test_what_must_not_come_back(window, expect, lab):
    code, signal = job(lab, "cleared")
    save_notebook(lab, "kept.ipynb", [SCRIPT, "print('as saved')", code, "print('last')"])
    screen = Screen(window, expect, lab, "kept.ipynb")
    screen.run(0)
    expect(screen.page.locator("body")).to_have_attribute("data-ran", "yes")
    screen.cells.nth(1).locator(".cm-content").fill("print('edited')")
    screen.run(1)
    screen.start(3)
    screen.page.keyboard.press("b")
    screen.cells.nth(4).locator(".cm-content").fill("print('never saved')")
    screen.run(4)
    screen.start(2)
    expect(screen.output(2)).to_have_text("first")
    screen.command("Clear Cell Output")
    screen.page.wait_for_function("localStorage.getItem('cellgate:cleared')")
    screen.close()
    signal.write_text("")
    # An output that the server has not signed makes the whole notebook untrusted.
    saved = json.loads((lab / "kept.ipynb").read_text())
    foreign = {"output_type": "display_data", "data": {"text/html": "?"}, "metadata": {}}
    saved["cells"][0]["outputs"] = [foreign]
    before = (lab / "kept.ipynb").stat()
    lab.write("kept.ipynb", json.dumps(saved))
    os.utime(lab / "kept.ipynb", ns=(before.st_atime_ns, before.st_mtime_ns))

    screen = Screen(window, expect, lab, "kept.ipynb", is_idle=False)
    expect(screen.output(3)).to_have_text("last")
    expect(screen.output(0).locator("b")).to_have_text("bold")
    expect(screen.page.locator("body")).not_to_have_attribute("data-ran", "yes")
    expect(screen.banner).to_contain_text("saved without 1 cell")
    expect(screen.output(1)).to_be_empty()
    screen.line(1).get_by_role("button", name="Show").click()
    expect(screen.dialog.locator(".cg-Outputs")).to_have_text("edited")
    signal.write_text("")
    expect(screen.output(2)).to_contain_text("third")
    expect(screen.output(2)).not_to_contain_text("first")
    screen.close()


def test_a_connection_that_swallowed_messages(window, expect, lab):
    code, signal = job(lab, "cut")
    save_notebook(lab, "cut.ipynb", [code])
    sockets, swallowed = [], []

    def relay(page_side):
        server_side = page_side.connect_to_server()
        sockets.append((page_side, server_side))
        server_side.on_message(lambda m: swallowed.append(m) if is_cut else page_side.send(m))

    is_cut = False
    window.route_web_socket(re.compile("/channels"), relay)
    screen = Screen(window, expect, lab, "cut.ipynb")
    screen.start(0)
    expect(screen.output(0)).to_have_text("first")
    is_cut = True
    signal.write_text("")
    while not any(b"second" in message for message in swallowed):
        screen.page.evaluate("0")
    signal.write_text("")
    while not any(b"execute_reply" in message for message in swallowed):
        screen.page.evaluate("0")
    is_cut = False
    for page_side, server_side in list(sockets):
        server_side.close()
        page_side.close(code=4000)
    expect(screen.output(0)).to_contain_text("first second third")
    expect(screen.prompt(0)).to_have_text("[1]:")
    screen.close()


@pytest.mark.needs("firefox-esr")
def test_a_closed_tab_in_firefox(notebook7):
    code, signal = job(notebook7, "fox")
    save_notebook(notebook7, "fox.ipynb", [code])
    with firefox(notebook7) as browser:
        tab = browser.open(address_of(notebook7, "fox.ipynb"))
        browser.wait_for_text(tab, ".jp-Toolbar-kernelName", "Python")
        browser.wait_for_text(tab, '.jp-Notebook-ExecutionIndicator[data-status="idle"]', "")
        browser.click(tab, '[data-command="notebook:run-cell-and-select-next"]')
        browser.wait_for_text(tab, ".jp-OutputArea", "first")
        browser.close(tab)
        signal.write_text("")
        tab = browser.open(address_of(notebook7, "fox.ipynb"))
        browser.wait_for_text(tab, ".jp-OutputArea", "first\nsecond\n")
        signal.write_text("")
        browser.wait_for_text(tab, ".jp-OutputArea", "first\nsecond\nthird\n")
        browser.wait_for_text(tab, ".jp-InputPrompt", "[1]:")
