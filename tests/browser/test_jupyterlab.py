"""Real JupyterLab in a real browser, on the kernelspecs that `cellgate install` writes."""

import json
import os
import re

import pytest
from jupyterlab_driver import Notebook, serve

from support import Workspace

pytestmark = [pytest.mark.current, pytest.mark.browser, pytest.mark.needs("dot")]

RAIN = "month,mm\n" + "".join(
    f"{month},{mm}\n"
    for month, mm in enumerate([58, 46, 41, 47, 60, 80, 87, 103, 82, 93, 85, 54], 1)
)
LOAD = """\
# Load the gauge's readings
import pandas as pd
rain = pd.read_csv("rain.csv")"""
PLOT = """\
# Plot them by month
axes = rain.plot.bar(x="month", y="mm", figsize=(7, 1.3), rot=0, legend=False)
axes.figure.savefig("rain.png")"""
SLIDER = """\
from ipywidgets import interact
@interact(month=(1, 12))
def wettest(month=6):
    print("by month", month, "it has rained", rain.mm[:month].sum(), "mm")"""
LONG_JOB = """\
print("started", flush=True)
open("signal").read()
print("finished", "unwatched")"""


@pytest.fixture(scope="module")
def project():
    with Workspace() as workspace:
        workspace.write("rain.csv", RAIN)
        workspace.cli("install", "--user", "--python", workspace.python)
        with serve(workspace) as workspace.address:
            yield workspace


def new_notebook(window, expect, project, spec):
    kernels = project.home / ".local/share/jupyter/kernels"
    page = window.new_page()
    page.goto(project.address + "&reset")
    notebook = Notebook(page, expect)
    notebook.create(json.loads((kernels / spec / "kernel.json").read_text())["display_name"])
    return notebook


def test_a_python_session(window, expect, project, screenshot):
    notebook = new_notebook(window, expect, project, "cellgate-python")
    plot_and_ask_why(notebook, expect, screenshot)
    move_a_slider(notebook, expect)
    use_a_console_meanwhile(notebook, expect)
    answer_a_prompt(notebook, expect)
    complete_with_tab(notebook, expect)
    interrupt(notebook, expect)
    stop_at_a_breakpoint(notebook, expect, screenshot)
    crash(notebook, expect, screenshot)
    notebook = close_the_tab_mid_cell(notebook, expect, project)
    screenshot(notebook.page, "show")
    restart(notebook, expect)
    assert {cell["state"] for cell in project.json("log")} >= {"interrupted", "worker_died"}


def expect_a_picture(output, expect):
    picture = output.locator(".jp-RenderedImage img")
    expect(picture).to_have_js_property("complete", True)
    assert picture.evaluate("image => image.naturalWidth") > 100


def plot_and_ask_why(notebook, expect, screenshot):
    notebook.page.keyboard.press("Control+b")  # hides the file browser
    notebook.run(LOAD)
    expect_a_picture(notebook.run(PLOT), expect)
    expect(notebook.run("%cellgate why rain.png").locator("svg .graph")).to_contain_text("rain.csv")
    notebook.wait_until_idle()
    screenshot(notebook.page, "why")


def move_a_slider(notebook, expect):
    output = notebook.run(SLIDER)
    expect(output).to_contain_text("by month 6 it has rained 332 mm")
    output.locator(".noUi-handle").drag_to(output.locator(".widget-readout"))
    expect(output).to_contain_text("by month 12 it has rained 836 mm")
    expect(output).not_to_contain_text("332")

    notebook.run("import time\nwhile wettest.widget.kwargs['month'] > 1: time.sleep(0.05)")
    output.locator(".noUi-handle").drag_to(output.locator(".widget-label"))
    expect(output).to_contain_text("by month 1 it has rained 58 mm")


def use_a_console_meanwhile(notebook, expect):
    page = notebook.page
    cell = notebook.write("word = print('waiting')\nwhile not word: time.sleep(0.05)\nword.upper()")
    cell.locator(".jp-InputPrompt").click(button="right")
    page.locator('.lm-Menu-item[data-command="notebook:create-subshell-console"]').click()
    prompt = page.locator(".jp-CodeConsole-promptCell .cm-content")
    expect(page.locator(".jp-CodeConsole-banner")).to_contain_text("cellgate")
    output = notebook.start(cell)
    expect(output).to_contain_text("waiting")
    prompt.click()
    page.keyboard.insert_text("word = 'beside'")
    prompt.press("Shift+Enter")
    expect(output).to_contain_text("BESIDE")
    page.locator(".lm-TabBar-tab.jp-mod-current .lm-TabBar-tabCloseIcon").click()
    expect(prompt).to_have_count(0)


def answer_a_prompt(notebook, expect):
    output = notebook.run('station = input("Station? ")\nstation.upper()')
    output.locator(".jp-Stdin-input").fill("Blindern")
    output.locator(".jp-Stdin-input").press("Enter")
    expect(output).to_contain_text("'BLINDERN'")


def complete_with_tab(notebook, expect):
    cell = notebook.write("rain.mm.idx")
    notebook.page.keyboard.press("Tab")
    choices = notebook.page.locator(".jp-Completer:visible .jp-Completer-match")
    expect(choices).to_have_text(["idxmax", "idxmin"])
    choices.first.click()
    expect(cell.locator(".cm-content")).to_have_text("rain.mm.idxmax")
    notebook.page.keyboard.insert_text("()")
    expect(notebook.start(cell)).to_contain_text("7")


def interrupt(notebook, expect):
    output = notebook.run('import time\nprint("napping")\ntime.sleep(600)')
    expect(output).to_contain_text("napping")
    notebook.press("notebook:interrupt-kernel")
    expect(output).to_contain_text("KeyboardInterrupt")
    expect(notebook.run("station")).to_contain_text("Blindern")


def stop_at_a_breakpoint(notebook, expect, screenshot):
    page = notebook.page
    # The code comes first. With the debugger on, JupyterLab sends the gutter's marks a second after
    # an edit, which erases a breakpoint that has been clicked but is not yet marked.
    cell = notebook.write("total = int(rain.mm.sum())\nmean = total / 12\nround(mean, 1)")
    switch = notebook.panel.locator(".jp-DebuggerBugButton")
    switch.click()
    # The switch looks pressed at once; the gutter appears when the debugger has started.
    gutter = cell.locator("div.cm-breakpoint-gutter")
    expect(gutter).to_be_visible()
    gutter.click()  # in its middle, beside the second line
    expect(page.locator(".jp-DebuggerBreakpoint")).to_have_count(1)
    output = notebook.start(cell)
    expect(cell.locator(".jp-DebuggerEditor-highlight")).to_have_text("mean = total / 12")
    expect(page.locator(".jp-DebuggerVariables-body:visible")).to_contain_text("total836")
    screenshot(page, "breakpoint")
    page.keyboard.press("F10")
    expect(cell.locator(".jp-DebuggerEditor-highlight")).to_have_text("round(mean, 1)")
    page.keyboard.press("F9")
    expect(output).to_contain_text("69.7")
    switch.click()
    expect(switch).to_have_attribute("aria-pressed", "false")
    page.locator('.jp-SideBar [data-id="jp-debugger-sidebar"]').click()


def crash(notebook, expect, screenshot):
    output = notebook.run("import ctypes\nctypes.string_at(0)")
    expect(output).to_contain_text("SIGSEGV")
    expect(output).to_contain_text("%cellgate recover")
    screenshot(notebook.page, "crash")
    expect(notebook.run("station")).to_contain_text("NameError")


def close_the_tab_mid_cell(notebook, expect, project):
    os.mkfifo(project / "signal")
    expect(notebook.run(LONG_JOB)).to_contain_text("started")
    window = notebook.page.context
    notebook.page.close()
    (project / "signal").write_text("go on")

    notebook = Notebook(window.new_page(), expect)
    notebook.page.goto(project.address.replace("/lab", "/lab/tree/Untitled.ipynb"))
    notebook.wait_until_idle()
    job = next(cell for cell in project.json("log") if cell["code"] == LONG_JOB)
    expect(notebook.run(f"%cellgate show {job['cell_id']}")).to_contain_text("finished unwatched")
    return notebook


def restart(notebook, expect):
    expect(notebook.run("kept = 41\nkept + 1")).to_contain_text("42")
    notebook.press("notebook:restart-kernel")
    with notebook.page.expect_response(re.compile("/restart")):
        notebook.page.locator(".jp-Dialog .jp-mod-accept").click()
    notebook.wait_until_idle()
    output = notebook.run("'kept' in globals()")
    expect(output).to_contain_text("False")
    expect(output).to_contain_text("%cellgate recover")
    expect(output.locator(".jp-OutputPrompt").last).to_have_text("[1]:")


@pytest.mark.r
def test_an_r_plot(window, expect, project, screenshot):
    notebook = new_notebook(window, expect, project, "cellgate-r")
    table = notebook.run('rain <- read.csv("rain.csv")\nhead(rain, 2)')
    expect(table.locator("table")).to_contain_text("58")
    plot = notebook.run("options(repr.plot.width = 6, repr.plot.height = 3)\nbarplot(rain$mm)")
    expect_a_picture(plot, expect)
    screenshot(notebook.page, "r")
