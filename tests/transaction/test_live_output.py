"""What clients see of a flood, and what the ledger keeps."""

import pytest

FLOOD = "for i in range(200000): print(i)"
WHOLE = "".join(f"{i}\n" for i in range(200000))


@pytest.fixture(scope="module")
def capped(shared_workspace):
    return shared_workspace.start(live_output_limit=1000)


def test_past_the_cap_the_end_arrives_and_the_ledger_has_it_all(capped):
    result = capped.run(FLOOD)
    cell = result.record["cell_id"]
    assert f"cellgate show {cell}" in result.stderr
    assert result.stdout.startswith(WHOLE[:1000])
    assert result.stdout.endswith(WHOLE[-5000:])
    assert max(len(c["text"]) for c in result.contents("stream")) <= 8000
    assert result.record["totals"]["stream_bytes"] == len(WHOLE)
    assert WHOLE in capped.workspace.cli("show", cell).stdout
    assert capped.run("print('a' * 999)").stderr == ""


@pytest.mark.parametrize("after", ["\n", "\n\n", "\ndone\n"])
def test_the_end_of_a_long_line_arrives(capped, after):
    result = capped.run(f"print('x' * 50000, 'END', end={after!r})")
    assert result.stdout.endswith("x END" + after)


def test_the_notice_promises_no_output_that_is_not_kept(workspace):
    result = workspace.start(live_output_limit=10, record_outputs=False).run("print('x' * 20)")
    assert "live_output_limit" in result.stderr
    assert "cellgate show" not in result.stderr


def test_a_loop_that_clears_its_output_shows_every_frame(capped):
    clear = "from IPython.display import clear_output\n"
    result = capped.run(clear + "for i in '01234': clear_output(True); print(end=i * 600)")
    shown = [message["content"].get("text") for message in result.outputs]
    assert shown == [text for i in "01234" for text in (None, i * 600)]


def test_the_cap_counts_characters(capped):
    result = capped.run("print('é' * 999)")
    assert (result.stdout, result.stderr) == ("é" * 999 + "\n", "")


def test_a_progress_bar_keeps_moving_past_the_cap(capped):
    code = """if True:
        import itertools, time
        print('x' * 2000)
        for step in itertools.count():
            print(f'\\rstep {step}', end='')
            time.sleep(0.01)"""
    request = capped.submit(code)
    for _ in range(2):
        capped.wait_for("stream", request, where=lambda m: "\rstep" in m["content"]["text"])
    capped.interrupt()
    assert capped.finish(request).state == "interrupted"


def test_by_default_only_a_headless_client_gets_everything(shared_kernel):
    headless = shared_kernel.run(FLOOD, allow_stdin=False)
    assert (headless.stdout, headless.stderr) == (WHOLE, "")
    assert len(headless.outputs) < 1000
    assert "live_output_limit" in shared_kernel.run(FLOOD).stderr


def test_stdout_and_stderr_keep_their_order(kernel):
    result = kernel.run("import sys\nfor i in range(300): print(i); print(i, file=sys.stderr)")
    seen = [(c["name"], line) for c in result.contents("stream") for line in c["text"].split()]
    assert seen == [(name, str(i)) for i in range(300) for name in ("stdout", "stderr")]


def test_a_flood_on_both_streams_stays_under_the_servers_message_limit(shared_kernel):
    result = shared_kernel.run(
        "import sys\nfor i in range(50000): print(i); print(i, file=sys.stderr)"
    )
    assert result.stdout == result.stderr == WHOLE[: WHOLE.index("50000")]
    assert len(result.outputs) < 10000
