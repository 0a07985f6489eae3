"""Saved notebooks, and the extension's parts on a page, as a person finds them."""

import contextlib
import json
import os
import re

from jupyterlab_driver import serve

from support import Workspace, needs

# Prints, and then waits until the test lets it go on, twice.
JOB = """\
for stage in "first", "second":
    print(stage, flush=True)
    open("{signal}").read()
print("third")
6 * 7"""


@contextlib.contextmanager
def project_in(application):
    needs.extension()
    with Workspace() as workspace:
        workspace.cli("install", "--language", "python", "--python", workspace.python)
        with serve(workspace, application) as workspace.address:
            yield workspace


def save_notebook(project, name, sources, kernel="cellgate-python", minor=5):
    cells = [
        {"cell_type": "code", "source": source, "metadata": {}}
        | {"outputs": [], "execution_count": None}
        | ({"id": f"c{i}"} if minor >= 5 else {})
        for i, source in enumerate(sources)
    ]
    metadata = {"kernelspec": {"name": kernel, "display_name": kernel}}
    notebook = {"nbformat": 4, "nbformat_minor": minor, "metadata": metadata, "cells": cells}
    project.write(name, json.dumps(notebook))


def address_of(project, name):
    if "/lab?" in project.address:
        return project.address.replace("/lab?", f"/lab/tree/{name}?reset&")
    return project.address.replace("/tree?", f"/notebooks/{name}?")


def job(project, name):
    """The code of a job, and the pipe to write to for each of its two waits."""
    os.mkfifo(project / name)
    return JOB.format(signal=name), project / name


class Screen:
    def __init__(self, window, expect, project, name, is_idle=True):
        self.page = window.new_page()
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.goto(address_of(project, name))
        self._expect = expect
        self.notebook = self.page.locator(".jp-NotebookPanel:not(.lm-mod-hidden)")
        self.cells = self.notebook.locator(".jp-CodeCell")
        self.banner = self.notebook.locator(".cg-Banner")
        self.panel = self.page.locator(".cg-Panel")
        self.dialog = self.page.locator(".jp-Dialog")
        expect(self.cells.first).to_be_visible()
        if is_idle:
            self.wait_until_idle()

    def wait_until_idle(self):
        # The indicator also says idle before there is a kernel, when a cell would not be run.
        self._expect(self.notebook.locator(".jp-Toolbar-kernelName")).to_contain_text("Python")
        indicator = self.page.locator(".jp-Notebook-ExecutionIndicator").first
        self._expect(indicator).to_have_attribute("data-status", "idle")

    def output(self, number):
        return self.cells.nth(number).locator(".jp-Cell-outputArea")

    def prompt(self, number):
        return self.cells.nth(number).locator(".jp-InputPrompt")

    def line(self, number):
        return self.cells.nth(number).locator(".cg-CellLine")

    def start(self, number):
        self.cells.nth(number).locator(".cm-content").click()
        self.page.keyboard.press("Control+Enter")

    def run(self, *numbers):
        for number in numbers:
            before = self.prompt(number).text_content()
            self.start(number)
            self._expect(self.prompt(number)).to_have_text(
                re.compile(rf"^(?!{re.escape(before)})\[\d+\]")
            )

    def command(self, label):
        self.page.keyboard.press("Control+Shift+C")
        self.page.locator(".lm-CommandPalette-input").fill(label)
        self._expect(self.page.locator(".lm-CommandPalette-item.lm-mod-active")).to_contain_text(
            label
        )
        self.page.keyboard.press("Enter")

    def save(self):
        with self.page.expect_response(
            lambda response: response.request.method == "PUT" and ".ipynb" in response.url
        ):
            self.page.keyboard.press("Control+s")

    def accept(self, plan, verb):
        self._expect(self.dialog).to_contain_text(plan)
        self.dialog.get_by_role("button", name=verb, exact=True).click()

    def expect_toast(self, text):
        self._expect(self.page.locator(".jp-toast-message", has_text=text).first).to_be_visible()

    def close(self):
        # JupyterLab has errors of its own, which are not ours to fail on.
        assert [error for error in self.errors if "extensions/cellgate" in error] == []
        self.page.close()


def choose_for_file(page, name, label):
    page.locator(".jp-DirListing-item", has_text=name).click(button="right")
    page.locator(".lm-Menu-item", has_text=label).click()
