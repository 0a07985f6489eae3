"""`host` in R, and the hiding of cells that only submit."""

import pytest

pytestmark = pytest.mark.r

AGENT = {"origin": "agent"}
SUBMIT = 'host$submit_output(list(n = 3, of = c(1.5, 2)), c("counted"))'


def test_a_bare_submission_is_recorded_and_hidden(r):
    r.run("rm(list = ls(all.names = TRUE))").ok()
    result = r.run(SUBMIT, cellgate=AGENT).ok()
    assert result.record["submission"] == {
        "output": {"n": 3, "of": [1.5, 2]},
        "bullets": ["counted"],
    }
    assert result.record["visibility"] == "system"
    assert [message["msg_type"] for message in result.iopub] == ["status", "status"]


def test_a_submission_among_other_code_is_shown(r):
    record = r.run("n <- 2\nhost$submit_output(n, list('a', 'b'))", cellgate=AGENT).ok().record
    assert record["submission"] == {"output": 2, "bullets": ["a", "b"]}
    assert record["visibility"] == "scientific"


@pytest.mark.parametrize(
    "rebinding",
    [
        "host <- list(submit_output = function(...) NULL)",
        "c <- function(...) base::c(...)",
        "`$` <- function(...) function(...) NULL",
        "delayedAssign('host', get('host', 'cellgate'))",
    ],
)
def test_a_rebound_name_is_no_hiding_place(r, rebinding):
    r.run(rebinding).ok()
    record = r.run(SUBMIT, cellgate=AGENT).record
    r.run("rm(list = ls())").ok()
    assert record["visibility"] == "scientific"


@pytest.mark.parametrize("bullets", ["character()", "letters", "' '", "1", "NA_character_"])
def test_bad_bullets_are_an_error(r, bullets):
    result = r.run(f"host$submit_output(1, {bullets})")
    assert (result.state, result.record["submission"]) == ("failed", None)
    assert "bullets" in result.reply["evalue"]


def test_an_artifact_gets_a_receipt(r):
    result = r.run("writeLines('a', 'got.csv'); host$save_artifact('got.csv', source = 'doi:1/x')")
    (receipt,) = result.ok().record["receipts"]
    assert (receipt["path"], receipt["source"]) == ("got.csv", "doi:1/x")
    assert r.run("host$save_artifact('absent.csv', source = 'nowhere')").state == "failed"


@pytest.mark.needs("bwrap")
def test_r_works_in_an_agents_sandbox(workspace):
    kernel = workspace.start(language="r", agent=True)
    assert len(kernel.run("plot(1)").ok().displays) == 1
    request = kernel.submit("cat('working'); Sys.sleep(600)")
    kernel.wait_for_text("working", request)
    kernel.interrupt()
    assert kernel.finish(request).state == "interrupted"
    assert kernel.run(SUBMIT).ok().record["visibility"] == "system"
