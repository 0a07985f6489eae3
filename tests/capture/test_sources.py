"""Servers that a cell talked to, and talk among its own processes, which is none."""

import http.server
import threading

import pytest

from support.filing import run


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
    assert result.record["evidence"] == "partial" and web in result.record["evidence_reason"]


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
