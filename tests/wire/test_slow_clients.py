"""A slow client costs bounded memory and never loses an idle."""

import zmq

from support.processes import peak_memory_mb

FLOOD = "for i in range(300): print('x' * (1 << 20))"


def stop_reading(kernel):
    """A second client whose own buffers are small, so that its lag falls on the gateway."""
    kernel.manager.context.setsockopt(zmq.RCVHWM, 1)
    return kernel.connect()


def test_a_client_that_reads_late_gets_every_message(workspace):
    kernel = workspace.start(live_output_limit=0)
    code = "for i in range(5000): display(i)\nopen('finished', 'w').close()"
    request = kernel.submit(code)
    watcher = kernel.connect()
    watcher.request("kernel_info_request")
    assert (workspace / "finished").exists()
    assert [d["text/plain"] for d in kernel.finish(request).displays] == list(map(str, range(5000)))


def test_a_client_that_stops_reading_holds_up_nobody_and_keeps_its_idles(workspace):
    # ASan keeps 256 MB of freed memory by default, which would hide what the gateway keeps.
    frugal = {"ASAN_OPTIONS": workspace.env["ASAN_OPTIONS"] + ":quarantine_size_mb=1"}
    kernel = workspace.start(live_output_limit=0, record_outputs=False, env=frugal)
    stalled = stop_reading(kernel)
    before = peak_memory_mb(kernel.pid)
    flood = kernel.submit(FLOOD)
    assert len(kernel.finish(flood).stdout) == 300 * ((1 << 20) + 1)
    later = kernel.submit("1")
    kernel.finish(later)
    assert peak_memory_mb(kernel.pid) - before < 80

    published = stalled.wait_idle(flood)
    assert any("missed output" in m["content"].get("text", "")[:100] for m in published)
    stalled.wait_idle(later)


def test_a_watched_cell_does_not_run_while_no_client_can_be_shown_it(workspace):
    kernel = workspace.start(live_output_limit=0, record_outputs=False)
    stalled = stop_reading(kernel)
    stalled.handshake()
    kernel.sockets["iopub"].setsockopt(zmq.LINGER, 0)
    kernel.sockets["iopub"].disconnect(kernel.sockets["iopub"].last_endpoint.decode())

    def reply_to(code, **labels):
        request = kernel.submit(code, cellgate=labels)
        return kernel.wait_for("execute_reply", request)["metadata"]["cellgate"]

    assert reply_to("for i in range(60): print('x' * (1 << 20))")["state"] == "completed"
    unseen = reply_to("ran = True", watched=True)
    assert (unseen["state"], unseen["executed"]) == ("projection_failed", False)
    assert workspace.json("log", "--all")[-1]["state"] == "projection_failed"
    assert reply_to("assert 'ran' not in dir()", origin="agent")["state"] == "completed"

    stalled.wait_for_text("missed output")
    stalled.run("ran = True", cellgate={"watched": True}).ok()
