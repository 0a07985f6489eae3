"""Jupyter's history comes from the ledger, so it spans restarts."""

import pytest

pytestmark = pytest.mark.debian


@pytest.fixture(scope="module")
def history(shared_workspace, bare_python):
    kernel = shared_workspace.start(python=bare_python)
    for code in ("a = 1", "a + 1", "a = 1"):
        kernel.run(code).ok()
    kernel.run("hidden = 1", silent=True).ok()
    kernel.restart()
    kernel.restart()
    for code in ("b = 'é'", "b"):
        kernel.run(code).ok()

    def ask(kind, **fields):
        content = {"hist_access_type": kind, "raw": True, "output": False, **fields}
        return kernel.request("history_request", content).ok().reply["history"]

    return ask


def test_tail(history):
    assert history("tail", n=3) == [[1, 3, "a = 1"], [3, 1, "b = 'é'"], [3, 2, "b"]]
    assert history("tail", n=2, output=True) == [[3, 1, ["b = 'é'", None]], [3, 2, ["b", "'é'"]]]
    assert history("tail", n=0) == []


def test_a_runner_without_magics_has_nothing_to_translate(history):
    assert history("tail", n=3, raw=False) == history("tail", n=3)


def test_range(history):
    assert history("range", session=0, start=2) == [[3, 2, "b"]]
    assert history("range", session=1, start=1, stop=3) == [[1, 1, "a = 1"], [1, 2, "a + 1"]]
    assert history("range", session=-1, start=3, stop=None) == [[1, 3, "a = 1"]]
    assert history("range", session=-2) == history("range", session=99) == []


def test_search(history):
    assert [entry[1] for entry in history("search", pattern="a ? 1")] == [1, 2, 3]
    assert [entry[1] for entry in history("search", pattern="a*", unique=True)] == [2, 3]
    assert history("search", pattern="*1", n=1) == [[1, 3, "a = 1"]]


def test_odd_requests_get_an_answer(history):
    assert history("sideways") == history("search", pattern="*" * 100_000 + "z") == []
    assert history("range", session=-(2**63)) == []
    assert len(history("tail", n="many")) == len(history("tail", n=2**70)) == 5
