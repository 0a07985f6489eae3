"""Real JupyterLab takes up a kernel that lost its client in the middle of a cell."""

import json

import pytest
from jupyterlab_driver import Notebook, serve

from support.lingering import vanish, wait_for_state

pytestmark = [pytest.mark.current, pytest.mark.browser]

JOB = """\
import os, time
rows = iter(["first row", "second row"]); print(next(rows))
while not os.path.exists("go"): time.sleep(0.01)
print("job", "done")"""


def test_a_notebook_that_was_renamed_goes_on_behind_a_new_server(workspace, window, expect):
    old = workspace.start(linger=600, env={"JPY_SESSION_NAME": workspace / "Untitled.ipynb"})
    session = old.run("1").record["session_id"]
    old.wait_for_text("first row", old.submit(JOB))
    vanish(old)
    wait_for_state(workspace, session, "working")

    workspace.cli("install", "--language", "python", "--set", "linger=600")
    spec = {"name": "cellgate-python", "display_name": "cellgate", "language": "python"}
    saved = {"cells": [], "metadata": {"kernelspec": spec}, "nbformat": 4, "nbformat_minor": 5}
    workspace.write("survey.ipynb", json.dumps(saved))
    with serve(workspace) as address:
        page = window.new_page()
        page.goto(address.replace("/lab?", "/lab/tree/survey.ipynb?"))
        notebook = Notebook(page, expect)
        notebook.wait_until_idle()
        expect(notebook.run("1")).to_contain_text("is still there, working")
        attach = notebook.run("%cellgate attach")
        behind = notebook.run("next(rows)")
        expect(attach).to_contain_text("Attached to session")
        workspace.write("go", "")
        expect(attach).to_contain_text("job done")
        expect(behind).to_contain_text("second row")
        notebook.wait_until_idle()
    wait_for_state(workspace, session, None)
