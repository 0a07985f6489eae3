"""What `status` cannot vouch for: servers, code that was edited, and packages."""

import functools
import http.server
import threading

import pytest
from stories import play, stale

FETCH = "import os, urllib.request\nurllib.request.urlretrieve('{url}', 'got.txt')"
KEEP = "\nhost.save_artifact(\n    'got.txt', source='{url}'\n)"


@pytest.fixture
def url(workspace):
    (workspace.outside / "n.txt").write_text("1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=workspace.outside)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}/n.txt"
        server.shutdown()
        thread.join()


def test_a_server_is_an_input_that_nobody_can_vouch_for(workspace, url):
    place = url.split("/")[2]
    fetch = f"import urllib.request\nn = urllib.request.urlopen('{url}').read()"
    play(workspace, [fetch, "save(n)", "save(1, 'local')"])

    [source] = workspace.json("why", "out")[0]["sources"]
    assert place in source["name"]
    assert f"asked {source['name']}" in workspace.cli("why", "out").stdout
    assert [line["path"] for line in workspace.json("impact", source["name"])] == ["out"]

    words = workspace.cli("status", "--check").stdout
    assert "Nothing is stale" not in words and "cannot vouch" in words and place in words
    assert workspace.json("status", "--check") == []
    [line] = workspace.json("status", "--strict", "--check", status=1)
    assert (line["path"], line["change"]) == ("out", "unknown")
    assert [(i["kind"], i["change"]) for i in line["inputs"]] == [("source", "unknown")]

    told = workspace.cli("reproduce", "out", status=1).stderr
    assert told.index("need a server") < told.index(place) < told.index("[1/")
    assert workspace.json("reproduce", "out", "--unconfined")[0]["servers"] == [source["name"]]


KEPT = {
    "in a cell of its own": [FETCH + KEEP, "save(open('got.txt').read())"],
    "in a cell that is needed": [FETCH + KEEP + "\nk = 2", "save(open('got.txt').read() * k)"],
    "in the very cell": [FETCH + KEEP + "\nsave(open('got.txt').read())"],
    "by a later cell": [FETCH, KEEP, "save(os.sep + open('got.txt').read())"],
    "only if it is missing": [
        FETCH.replace("\n", "\nif not os.path.exists('got.txt'): ") + KEEP,
        "save(os.sep + open('got.txt').read())",
    ],
}


@pytest.mark.parametrize("how", KEPT)
def test_a_kept_download_stands_in_for_the_server(workspace, url, how):
    play(workspace, [code.format(url=url) for code in KEPT[how]])
    (workspace.outside / "n.txt").write_text("changed")
    (workspace / "got.txt").unlink()
    [result] = workspace.json("reproduce", "out")
    assert (result["kept"], result["servers"]) == (["got.txt"], [])


def test_a_download_itself_is_not_called_identical(workspace, url):
    play(workspace, [(FETCH + KEEP).format(url=url)])
    assert "was not fetched again" in workspace.cli("reproduce", "got.txt").stdout


def test_code_that_was_run_again_with_other_source(workspace, kernel):
    def run(cell_id, code):
        kernel.run(code, metadata={"cellId": cell_id}).ok()

    run("a", "k = 1")
    run("b", "open('out', 'w').write(str(k))")
    run("c", "open('other', 'w').write('x')")
    run("a", "k = 1")
    assert stale(workspace, "--strict") == {}
    run("a", "k = 2")
    assert stale(workspace) == {}
    [(path, why)] = stale(workspace, "--strict").items()
    assert path == "out" and "other code" in why
    run("b", "open('out', 'w').write(str(k))")
    assert stale(workspace, "--strict") == {}


def test_packages_that_have_changed(workspace):
    library = workspace.outside / "site-packages"
    (library / "some_tool-1.0.dist-info").mkdir(parents=True)
    kernel = workspace.start(env={"PYTHONPATH": library})
    kernel.run("open('out', 'w').write('x')").ok()
    kernel.run("1").ok()
    kernel.shutdown()
    (library / "added-1.0.dist-info").mkdir()
    assert stale(workspace, "--strict") == {}
    (library / "some_tool-1.0.dist-info").rename(library / "some_tool-2.0.dist-info")
    assert stale(workspace) == {}
    assert stale(workspace, "--strict") == {"out": "some-tool was 1.0 and is now 2.0"}


@pytest.mark.r
def test_r_packages_that_have_not_changed(workspace):
    play(workspace, ["library(ggplot2)", "save(1)"], "r").shutdown()
    assert stale(workspace, "--strict") == {}
