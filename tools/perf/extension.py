"""
Opens and scrolls a notebook of 500 cells on a ledger of 100,000, with the extension and without.
Run it with the Python of the tests' current stack. Usage: extension.py [ROUNDS]
"""

from __future__ import annotations

import json
import shutil
import statistics
import sys
import time
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[2] / "tests"
sys.path[:0] = [str(TESTS / "browser"), str(TESTS)]

from extension_driver import address_of, save_notebook  # noqa: E402
from jupyterlab_driver import serve  # noqa: E402
from playwright.sync_api import sync_playwright  # noqa: E402

from conftest import QUIET  # noqa: E402
from support import Workspace  # noqa: E402

LEDGER_CELLS = 100_000
BATCH = 500
NAME = "long.ipynb"
# One cell in five reads a file, and so gets a line.
SOURCES = [
    f"v{i} = {i}\nprint(v{i})" if i % 5 else f"with open('in.txt') as f: v{i} = f.read()"
    for i in range(500)
]
SCROLL = """async () => {
    const pane = document.querySelector('.jp-WindowedPanel-outer');
    for (let step = 1; step <= 100; step++) {
        pane.scrollTop = pane.scrollHeight * step / 100;
        await new Promise(requestAnimationFrame);
    }
}"""


def fill(project: Any) -> None:
    """The notebook's own runs are the oldest, so that finding them takes longest."""
    project.write("in.txt", "text")
    kernel = project.start(env={"JPY_SESSION_NAME": project / NAME})
    for i, source in enumerate(SOURCES):
        kernel.run(source, metadata={"cellId": f"c{i}"}).ok()
    for _ in range((LEDGER_CELLS - len(SOURCES)) // BATCH):
        sent = [kernel.submit(f"x{i % 50} = {i}", metadata={"cellId": "x"}) for i in range(BATCH)]
        kernel.finish(sent[-1], timeout=600).ok()
        kernel.messages.clear()
    kernel.shutdown()
    save_notebook(project, NAME, SOURCES)


def measure(browser: Any, project: Any, is_on: bool) -> dict[str, float]:
    switch = {"disabledExtensions": {"cellgate": not is_on}}
    project.write("../home/.jupyter/labconfig/page_config.json", json.dumps(switch))
    page = browser.new_page(viewport={"width": 1280, "height": 860})
    page.set_default_timeout(120_000)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    figures: dict[str, float] = {}

    def clocks() -> tuple[float, float]:
        metrics = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
        return time.monotonic(), metrics["TaskDuration"]

    def note(name: str, start: tuple[float, float]) -> None:
        figures[name], figures[f"{name}, CPU of the page"] = (
            after - before for before, after in zip(start, clocks())
        )

    start = clocks()
    page.goto(address_of(project, NAME))
    page.locator(".jp-CodeCell .cm-content").first.click()
    note("open", start)
    page.locator("#jp-main-statusbar", has_text="| Idle").wait_for()
    if is_on:
        page.locator(".cg-CellLine").first.wait_for()
    start = clocks()
    page.evaluate(SCROLL)
    note("scroll", start)
    assert (page.locator(".cg-CellLine").count() > 0) == is_on
    page.close()
    return figures


def main(rounds: int) -> None:
    with Workspace() as project, sync_playwright() as playwright:
        fill(project)
        project.cli("install", "--language", "python", "--python", project.python)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        with serve(project) as project.address:
            # The tests turn off JupyterLab's own way of drawing a long notebook.
            shutil.rmtree(
                project.home / ".jupyter/lab/user-settings/@jupyterlab/notebook-extension"
            )
            measure(browser, project, True)
            orders = [(i % 2 == 1, i % 2 == 0) for i in range(rounds)]
            pairs = [{on: measure(browser, project, on) for on in order} for order in orders]
    for name in pairs[0][True]:
        for side, label in (True, "with"), (False, "without"):
            values = sorted(pair[side][name] for pair in pairs)
            spread = f"{values[0]:.2f} to {values[-1]:.2f}"
            print(f"{name}, {label}: {statistics.median(values):.2f} s ({spread})")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
