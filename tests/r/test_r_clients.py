"""The installed `cellgate-r` under the outside suite and under nbconvert."""

import json
import sqlite3
from contextlib import closing

import jupyter_kernel_test
import pytest

from support.conformance import InWorkspace
from support.notebooks import nbconvert, read_notebook, write_notebook

pytestmark = pytest.mark.r


class RConformance(InWorkspace, jupyter_kernel_test.KernelTests):
    kernel_name = "cellgate-r"
    language_name = "R"
    file_extension = ".r"
    code_hello_world = 'print("hello, world")'
    code_stderr = 'message("oops")'
    code_generate_error = 'stop("no")'
    code_page_something = "?mean"
    code_clear_output = "IRdisplay::clear_output()"
    code_inspect_sample = "mean"
    code_history_pattern = "1 + 2*"
    supported_history_operations = ("tail", "range", "search")
    completion_samples = [{"text": "zi", "matches": {"zip"}}]
    complete_code_samples = ("1", "f <- function(x) {\n  x * 2\n}")
    incomplete_code_samples = ('print("hello', "f <- function(x) {\n  x * 2")
    invalid_code_samples = ("1 +* 2",)
    code_execute_result = [{"code": "1 + 2 + 3", "result": "[1] 6"}]
    code_display_data = [
        {"code": "plot(1:3)", "mime": "image/png"},
        {"code": 'IRdisplay::display_html("<b>b</b>")', "mime": "text/html"},
    ]


def test_nbconvert_runs_a_ggplot2_notebook(workspace):
    workspace.cli("install")
    cells = [
        "library(ggplot2)\noptions(repr.plot.width = 4, repr.plot.height = 3)",
        "head(mtcars, 2)",
        "p <- ggplot(mtcars, aes(wt, mpg)) + geom_point()\np",
        "ggsave('cars.png', p, width = 3, height = 2)",
    ]
    path = write_notebook(workspace, "cars.ipynb", *cells, kernel="cellgate-r", language="R")
    nbconvert(workspace, "cars.ipynb")

    ran = read_notebook(path)
    assert ran.metadata.language_info.name == "R"
    assert [len(cell.outputs) for cell in ran.cells] == [0, 1, 1, 0]
    assert "<table" in ran.cells[1].outputs[0].data["text/html"]
    assert ran.cells[2].outputs[0].data["image/png"].startswith("iVBOR")
    records = workspace.json("log")
    assert [record["files_written"] for record in records] == [[], [], [], ["cars.png"]]
    assert [record["files_read"] for record in records] == [[]] * 4

    with closing(sqlite3.connect(workspace / ".cellgate/ledger.db")) as ledger:
        (environment,) = ledger.execute("SELECT environment FROM generations")
    described = json.loads(environment[0])
    assert described["version"] == ran.metadata.language_info.version
    assert {"ggplot2", "data.table"} <= described["packages"].keys()
