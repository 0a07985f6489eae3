"""Completion, inspection and is_complete in R."""

import pytest

pytestmark = pytest.mark.r


@pytest.fixture(scope="module", autouse=True)
def variables(r):
    r.workspace.write("some_file.csv", "")
    r.run("frame <- data.frame(alpha = 1, `a b` = 2, check.names = FALSE)\nmine <- \\(x) x + 1")


def at_cursor(marked):
    return {"code": marked.replace("|", ""), "cursor_pos": marked.index("|"), "detail_level": 0}


@pytest.mark.parametrize(
    ("marked", "completed"),
    [
        ("fram|", "frame"),
        ("frame$al|", "frame$alpha"),
        ("frame$a|", "frame$`a b`"),
        ("stats::rnor|", "stats::rnorm"),
        ("tools:::.Rd2p|", "tools:::.Rd2pdf"),
        ("grDevic|", "grDevices::"),
        ("seq_len(|)", "seq_len(length.out = )"),
        ("rnorm(1, # it's one\n  s|)", "rnorm(1, # it's one\n  sd = )"),
        ("'😀'; nro| + 1", "'😀'; nrow + 1"),
        ("read.csv('some_f|')", "read.csv('some_file.csv')"),
    ],
)
def test_completion(r, marked, completed):
    asked = at_cursor(marked)
    reply = r.request("complete_request", asked).ok().reply
    before, after = asked["code"][: reply["cursor_start"]], asked["code"][reply["cursor_end"] :]
    assert completed in [before + match + after for match in reply["matches"]]


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ("me|an", "Arithmetic Mean"),
        ("stats::sd|", "Standard Deviation"),
        ("mean(c(1, 2), |", "Arithmetic Mean"),
        ("mine|", "x + 1"),
        ("frame|", "1 obs. of  2 variables"),
        ("frame$alpha|", "num 1"),
    ],
)
def test_inspection(r, marked, text):
    assert text in r.request("inspect_request", at_cursor(marked)).ok().reply["data"]["text/plain"]


@pytest.mark.parametrize("marked", ["|", "no_such_name|", "stop('ran')|"])
def test_inspection_finds_nothing_and_runs_nothing(r, marked):
    result = r.request("inspect_request", at_cursor(marked)).ok()
    assert (result.reply["found"], result.outputs) == (False, [])


@pytest.mark.parametrize(
    ("code", "reply"),
    [
        ("", {"status": "complete"}),
        ("f <- function(x) {\n  x\n}", {"status": "complete"}),
        ("f <- function(x) {\n  if (x) {", {"status": "incomplete", "indent": "    "}),
        ("1 +", {"status": "incomplete", "indent": ""}),
        ("'open", {"status": "incomplete", "indent": ""}),
        ("1 +* 'unexpected end of input'", {"status": "invalid"}),
    ],
)
def test_is_complete(r, code, reply):
    assert r.request("is_complete_request", {"code": code}).reply == reply
