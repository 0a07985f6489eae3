"""Servers that a cell talked to, and talk among its own processes, which is none."""

import http.server
import json
import socket
import threading

import pytest

from support import Workspace
from support.filing import run, sees
from support.postgresql import postgresql_server


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", "4")
        self.end_headers()
        self.wfile.write(b"a\n1\n")

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def web():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def sources(result):
    return [(source["kind"], source["name"]) for source in result.record["sources"]]


def test_any_program_has_its_peer(shared_kernel, web):
    script = f"exec 5<>/dev/tcp/{web.replace(':', '/')}; printf 'x\\r\\n\\r\\n' >&5; cat <&5"
    result = run(shared_kernel, f"import subprocess; subprocess.run(['bash', '-c', {script!r}])")
    assert sources(result) == [("socket", web)]
    assert result.record["evidence"] == "partial"


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_talk_among_own_processes_is_no_source(shared_kernel, method):
    code = f"""
        import multiprocessing
        context = multiprocessing.get_context({method!r})
        with context.Pool(2) as pool, context.Manager() as manager:
            manager.list(pool.map(abs, [-1, -2]))[:]
    """
    record = run(shared_kernel, code).record
    assert (record["sources"], record["sent_on_socket"]) == ([], False)
    assert (record["evidence"], record["folders_listed"]) == ("complete", [])


@pytest.fixture(scope="module")
def debian_kernel():
    """Debian's Python has the database drivers and Dask."""
    with Workspace() as workspace:
        yield workspace.start(python="/usr/bin/python3")


@pytest.mark.parametrize(
    "code",
    [
        "import urllib.request; urllib.request.urlopen(PLAIN).read()",
        "import requests; requests.post(URL, data='x').text",
        "import urllib3; urllib3.PoolManager().request('GET', URL).data",
        "import httpx; httpx.get(URL).text",
        "import aiohttp\nasync with aiohttp.request('GET', URL) as reply: await reply.read()",
        "%%r\nread.csv(URL)",
        "%%r\nreadLines(url(URL))",
        "%%r\ndownload.file(URL, '/dev/null', quiet = TRUE)",
        "%%r\nhttr::GET(URL)$status_code",
    ],
)
@pytest.mark.current
@pytest.mark.r
def test_a_url_is_named_without_its_secrets(shared_workspace, shared_kernel, web, code):
    server = web.replace("127.0.0.1", "localhost")
    rest = f"{server}/data/a.csv?key=hunter2#hunter2"
    code = code.replace("PLAIN", f"'http://{rest}'").replace("URL", f"'http://me:hunter2@{rest}'")
    record = run(shared_kernel, code).record
    name = f"http://{server}/data/a.csv"
    assert record["sources"] == [{"kind": "http", "name": name, "sent": True, "received": True}]
    assert (record["evidence"], record["sent_on_socket"]) == ("partial", True)
    (shown,) = shared_workspace.json("show", record["cell_id"])
    assert shown["sources"] == record["sources"]
    assert "hunter2" not in json.dumps({**shown, "code": "", "title": "", "outputs": ""})


@pytest.mark.parametrize(
    ("path", "kept"),
    [
        ("/hooks/T01/aB3dE5gH7jK9mN1pQ3sT5vW7/x", "/hooks/T01/***/x"),
        ("/ping/0b1f6a52-3c1d-4e7a-9d58-2f4b8c6e1a90", "/ping/***"),
        ("/a;session=1", "/a"),
        ("/trips/yellow_tripdata_2023-01_part_0001.parquet",) * 2,
    ],
)
def test_a_token_in_a_path_is_left_out(shared_kernel, web, path, kept):
    code = f"import urllib.request; urllib.request.urlopen('http://{web}{path}').read()"
    assert sources(run(shared_kernel, code)) == [("http", f"http://{web}{kept}")]


def test_a_request_that_reaches_nobody_is_no_source(shared_kernel):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        result = shared_kernel.run(f"import urllib.request; urllib.request.urlopen({url!r})")
    assert (result.state, sources(result)) == ("failed", [])
    assert result.record["evidence"] == "complete"


def test_only_sending_leaves_the_evidence_complete(shared_kernel):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        address = listener.getsockname()
        code = f"import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {address})"
        (source,) = sees(shared_kernel, code).record["sources"]
    name = f"127.0.0.1:{address[1]}"
    assert source == {"kind": "socket", "name": name, "sent": True, "received": False}


def test_a_server_in_the_kernel_is_no_source(shared_kernel):
    code = """
        import http.server, threading, urllib.request
        server = http.server.HTTPServer(('127.0.0.1', 0), http.server.BaseHTTPRequestHandler)
        threading.Thread(target=server.handle_request).start()
        try: urllib.request.urlopen(f'http://127.0.0.1:{server.server_port}/')
        except OSError as error: print(error.code)
    """
    result = sees(shared_kernel, code)
    assert (result.stdout, sources(result)) == ("501\n", [])


@pytest.fixture(scope="module")
def database():
    with postgresql_server() as server:
        yield server


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
@pytest.mark.parametrize("by_socket", [False, True])
def test_a_database_is_named_in_every_cell_that_asks(debian_kernel, database, driver, by_socket):
    host = database.folder if by_socket else "localhost"
    given = f"host={host} port={database.port} user=postgres password=hunter2 dbname=template1"
    named = [("postgresql", f"postgresql://localhost:{database.port}/template1")]
    assert sources(run(debian_kernel, f"import {driver}; c = {driver}.connect({given!r})")) == named
    assert sources(sees(debian_kernel, "cursor = c.cursor()")) == []
    asked = sees(debian_kernel, "cursor.execute('select 1'); c.close()", evidence="partial")
    assert sources(asked) == named


@pytest.mark.r
def test_a_database_in_r(shared_kernel, database):
    code = f"""%%r
        library(RPostgreSQL)
        connection <- dbConnect(PostgreSQL(), host = "127.0.0.1", port = {database.port},
                                user = "postgres", password = "hunter2", dbname = "template1")
    """
    named = [("postgresql", f"postgresql://127.0.0.1:{database.port}/template1")]
    assert sources(run(shared_kernel, code)) == named
    assert sources(run(shared_kernel, "%%r\nDBI::dbGetQuery(connection, 'select 1')")) == named


def test_what_spark_leaves_lying_about_is_no_output(shared_kernel):
    code = """
        import os, tempfile, uuid
        for folder in 'spark', 'blockmgr':
            os.mkdir(path := f'{tempfile.gettempdir()}/{folder}-{uuid.uuid4()}')
            open(f'{path}/shuffle_0_0_0.data', 'w').close()
        open(f'{tempfile.gettempdir()}/liblz4-java-5251.so.lck', 'w').close()
        os.mkdir('spark-results-2026-01-02-a'); open('spark-results-2026-01-02-a/f', 'w').close()
    """
    sees(shared_kernel, code, written=["spark-results-2026-01-02-a/f"])


def test_local_dask_is_no_source_and_leaves_no_outputs(debian_kernel):
    start = """
        from distributed import Client
        client = Client(n_workers=1, threads_per_worker=1, host='127.0.0.1', dashboard_address=None)
    """
    for code in (start, "client.submit(abs, -1).result()", "client.close()"):
        record = sees(debian_kernel, code).record
        assert (record["sources"], record["sent_on_socket"]) == ([], False)
