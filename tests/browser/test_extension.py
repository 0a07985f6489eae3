"""What the extension shows and offers around a notebook, used as a person would."""

import re

import pytest
from extension_driver import Screen, choose_for_file, project_in, save_notebook
from jupyter_client import BlockingKernelClient

pytestmark = [pytest.mark.current, pytest.mark.browser, pytest.mark.needs("bwrap")]

RAIN = "month,mm\n" + "".join(
    f"{month},{mm}\n"
    for month, mm in enumerate([58, 46, 41, 47, 60, 80, 87, 103, 82, 93, 85, 54], 1)
)
ANALYSIS = [
    '# Load the gauge\'s readings\nimport pandas as pd\nrain = pd.read_csv("rain.csv")',
    '# Plot them by month\naxes = rain.plot.bar(x="month", y="mm", figsize=(7, 1.4), rot=0)\n'
    'axes.figure.savefig("rain.png")',
    '# Keep the wet months\nwet = rain[rain.mm > 80]\nwet.to_csv("rain.csv", index=False)',
    "len(rain)",
]
CRASH = [
    "amount = 41",
    "import socket\nlink, far = socket.socketpair()\n"
    "with open(\"it's a log\", 'a') as log: print(1, file=log)\ndel log",
    "import ctypes\nctypes.string_at(0)",
    "import shutil\nshutil.copyfile('in.txt', 'out.txt')\namount + 1",
]


@pytest.fixture(scope="module")
def lab():
    with project_in("jupyterlab") as project:
        yield project


def button(within, name):
    return within.get_by_role("button", name=name).first


def test_an_overwrite_from_the_line_to_the_graph(window, expect, lab, screenshot):
    settings = "../home/.jupyter/lab/user-settings/cellgate/plugin.jupyterlab-settings"
    lab.write(settings, '{"slowSeconds": 600}')
    lab.write("rain.csv", RAIN)
    save_notebook(lab, "rainfall.ipynb", ANALYSIS)
    screen = Screen(window, expect, lab, "rainfall.ipynb")
    screen.run(0, 1, 2, 3)
    read_the_lines(screen, expect, screenshot)
    read_versions_and_lineage(screen, expect, screenshot)
    undo_the_overwrite(screen, expect, lab)
    run_stale_cells(screen, expect, lab)
    go_back_in_the_history(screen, expect, screenshot)
    reproduce_and_report(screen, expect, lab)
    screen.command("Use Theme: JupyterLab Dark")
    expect(screen.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    expect(screen.page.locator("#jupyterlab-splash")).to_have_count(0)
    screenshot(screen.page, "dark")
    for side in "filebrowser", "cellgate-panel":
        screen.page.locator(f'.jp-SideBar [data-id="{side}"]').click()
    screen.page.set_viewport_size({"width": 480, "height": 800})
    screen.cells.nth(3).click()
    screenshot(screen.page, "narrow")
    screen.command("Why: What Went into This Cell")
    expect(screen.dialog.locator(".cg-Node")).to_contain_text(["rain.csv", "Load", "len(rain)"])
    screenshot(screen.page, "narrow dialog")
    screen.close()


def read_the_lines(screen, expect, screenshot):
    expect(screen.line(0)).to_contain_text(re.compile(r"\d m?s, \d+ MB.*read rain.csv"))
    expect(screen.line(1)).to_contain_text("wrote rain.png")
    expect(screen.line(2)).to_contain_text("overwrote rain.csv")
    mark = screen.cells.nth(1).locator(".cg-StaleMark")
    expect(mark).to_have_attribute("title", re.compile("Stale: rain.csv"))
    expect(screen.line(3)).to_have_text("stale: rain.csv changed")
    screen.command("Show the Recorded History")
    expect(screen.panel.locator(".cg-Item")).to_have_count(4)
    screenshot(screen.page, "light")


def read_versions_and_lineage(screen, expect, screenshot):
    screen.panel.get_by_role("tab", name="Files").click()
    expect(button(screen.panel, "rain.png")).to_contain_text("stale")
    button(screen.panel, re.compile("^rain.csv")).click()
    expect(screen.dialog.locator("li")).to_contain_text(["Keep the wet", "not made by a cell"])
    button(screen.dialog, "Changes").click()
    expect(screen.dialog.locator(".cg-Outputs")).to_contain_text("58")
    screenshot(screen.page, "versions")
    screen.page.keyboard.press("Escape")

    choose_for_file(screen.page, "rain.png", "Why")
    nodes = screen.dialog.locator(".cg-Node.cg-mod-stale")
    expect(nodes).to_contain_text(["rain.csv", "Load the", "Plot them", "rain.png"])
    screenshot(screen.page, "lineage")
    nodes.nth(2).press("Enter")
    expect(screen.cells.nth(1)).to_have_class(re.compile("jp-mod-active"))


def undo_the_overwrite(screen, expect, lab):
    button(screen.line(2), "Undo").press("Enter")
    screen.accept("rain.csv", "Cancel")
    assert (lab / "rain.csv").read_text() != RAIN
    button(screen.line(2), "Undo").click()
    screen.accept("goes back to its earlier content", "Restore")
    screen.expect_toast("Restored rain.csv")
    assert (lab / "rain.csv").read_text() == RAIN
    expect(screen.notebook.locator(".cg-StaleMark")).to_have_count(0)
    expect(button(screen.line(2), "Undo")).to_have_count(0)
    expect(screen.line(3)).to_have_count(0)


def run_stale_cells(screen, expect, lab):
    lab.write("rain.csv", RAIN + "13,1\n")
    screen.run(3)
    expect(screen.line(0)).to_contain_text("stale")
    screen.command("Run Stale Cells")
    screen.accept("Last time they wrote rain.png", "Run")
    expect(screen.output(3)).to_contain_text("13")


def go_back_in_the_history(screen, expect, screenshot):
    screen.panel.get_by_role("tab", name="History").click()
    screen.panel.get_by_role("searchbox").fill("LEN(")
    expect(screen.panel.locator(".cg-Item")).to_have_count(3)
    screen.panel.locator(".cg-Item").first.click()
    expect(screen.dialog.locator(".cg-Outputs")).to_contain_text("13")
    screenshot(screen.page, "run")
    button(screen.dialog, "Compare with the run before").click()
    expect(screen.dialog.locator(".cg-Outputs")).to_contain_text("12")
    screenshot(screen.page, "compare")
    screen.page.keyboard.press("Escape")

    screen.panel.get_by_role("searchbox").fill("read_csv")
    button(screen.panel, "[6]").click()
    button(screen.dialog, "Go back to before this").click()
    expect(screen.dialog).to_contain_text("goes back to its earlier value")
    screenshot(screen.page, "plan")
    screen.accept("rain", "Go back")
    screen.expect_toast("Undone")
    screen.command("Redo the Undone")
    screen.accept("rain", "Redo")
    screen.expect_toast("Redone")
    screen.panel.get_by_role("tab", name="Variables").click()
    expect(button(screen.panel, re.compile("^rain"))).to_contain_text("DataFrame")


def reproduce_and_report(screen, expect, lab):
    choose_for_file(screen.page, "rain.png", "Reproduce")
    screen.accept("Plot them by month", "Reproduce")
    screen.expect_toast("rain.png came out identical")
    screen.command("Write a Report")
    screen.accept("is a new page", "Write")
    screen.expect_toast("Wrote")
    [report] = lab.path.glob("*.html")
    assert "Keep the wet months" in report.read_text()
    screen.page.locator(".lm-DockPanel-tabBar .lm-TabBar-tab", has_text="rainfall").click()


def test_a_crash_a_restart_and_a_restore_in_notebook_7(window, expect, screenshot):
    with project_in("notebook") as project:
        project.write("it's a log", "old\n")
        project.write("in.txt", "yesterday")
        save_notebook(project, "crash.ipynb", CRASH)
        screen = Screen(window, expect, project, "crash.ipynb")
        screen.run(0, 1, 2)
        expect(screen.banner).to_contain_text("amount")
        expect(screen.line(1)).to_contain_text("cannot come back")
        screen.command("Show the Recorded Variables")
        expect(button(screen.panel, "amount")).to_contain_text("lost")
        screenshot(screen.page, "crash")
        recover_amount(screen, expect)
        button(screen.line(1), "Run this cell").click()
        expect(screen.banner).to_be_hidden()

        screen.notebook.locator('[data-command="notebook:restart-kernel"]').click()
        screen.dialog.locator(".jp-mod-accept").click()
        expect(screen.banner).to_contain_text("amount")
        recover_amount(screen, expect)
        run_a_stale_cell_and_undo_it(screen, expect, project)
        screen.close()

        files = window.new_page()
        files.goto(project.address)
        project.write("in.txt", "today")
        choose_for_file(files, "out.txt", "Refresh…")
        expect(files.locator(".jp-Dialog")).to_contain_text("since in.txt changed")
        files.locator(".jp-Dialog").get_by_role("button", name="Refresh").click()
        expect(files.locator(".jp-toast-message")).to_contain_text(["Refreshed out.txt"])
        assert (project / "out.txt").read_text() == "today"
        choose_for_file(files, "it's a log", "Restore")
        files.locator(".jp-Dialog").get_by_role("button", name="Restore").click()
        expect(files.locator(".jp-toast-message")).to_contain_text(["Restored it's a log"])
        assert (project / "it's a log").read_text() == "old\n1\n"


def run_a_stale_cell_and_undo_it(screen, expect, project):
    project.write("in.txt", "last night")
    screen.page.evaluate("dispatchEvent(new Event('focus'))")
    expect(screen.line(3)).to_contain_text("stale: in.txt changed")
    assert screen.notebook.locator(".cg-StaleMark").count() == 1, screen.notebook.inner_text()
    screen.command("Run Stale Cells")
    screen.accept("Last time they wrote out.txt", "Run")
    expect(screen.line(3)).to_contain_text("overwrote out.txt")
    button(screen.line(3), "Undo").click()
    screen.accept("goes back to its earlier content", "Restore")
    screen.expect_toast("Restored out.txt")
    assert (project / "out.txt").read_text() == "yesterday"


def recover_amount(screen, expect):
    button(screen.banner, "Recover variables").click()
    screen.accept("comes back", "Recover")
    expect(screen.banner).not_to_contain_text("amount")
    screen.run(3)
    expect(screen.output(3)).to_contain_text("42")


def test_a_request_that_is_no_cell_only_puts_off_the_stale_marks(window, expect, lab):
    slow = """
class Slow:
    def __repr__(self):
        while not os.path.exists('free'): time.sleep(0.05)
        return ''
slow = Slow(); open('busy.txt', 'w').write('new')"""
    lab.write("busy.txt", "old")
    save_notebook(lab, "busy.ipynb", ["import os, time; text = open('busy.txt').read()", slow])
    screen = Screen(window, expect, lab, "busy.ipynb")
    screen.run(0)
    newest = max(lab.runtime.glob("kernel-*.json"), key=lambda path: path.stat().st_mtime)
    other = BlockingKernelClient(connection_file=str(newest))
    other.load_connection_file()
    other.start_channels(hb=False)
    request = other.session.msg("execute_request", {"code": slow}, metadata={"cellId": "c1"})
    other.shell_channel.send(request)
    other.inspect("slow")
    expect(screen.line(1)).to_contain_text("busy.txt")
    lab.write("free", "")
    expect(screen.line(0)).to_contain_text("stale")
    other.stop_channels()
    screen.close()


def test_another_kernel_is_sent_nothing_and_shows_nothing(window, expect, lab):
    save_notebook(lab, "other.ipynb", ["open('other.txt', 'w').close()"], kernel="python3")
    sent = []
    window.on(
        "page",
        lambda page: page.on(
            "websocket", lambda socket: socket.on("framesent", lambda f: sent.append(f))
        ),
    )
    screen = Screen(window, expect, lab, "other.ipynb")
    screen.run(0)
    screen.save()
    expect(screen.page.locator('[class*="cg-"]')).to_have_count(0)
    frames = [str(frame) for frame in sent]
    assert any("execute_request" in frame for frame in frames)
    assert not any('"words"' in frame for frame in frames)
    screen.close()
