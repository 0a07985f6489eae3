"""Evaluation, streams, errors, input and interrupts in R."""

import itertools
import os
import random
import signal
import time

import pytest

pytestmark = pytest.mark.r


def streams(result):
    by_name = itertools.groupby(result.contents("stream"), lambda content: content["name"])
    return [(name, "".join(content["text"] for content in run)) for name, run in by_name]


def test_the_kernel_says_that_it_is_r(r):
    assert r.info["language_info"]["name"] == "R"
    assert r.run("1").record["language"] == "r"


def test_every_visible_value_is_shown(r):
    result = r.run("1 + 1; x <- 5; invisible(6); (y <- 7); NULL\n'é😀'").ok()
    assert [shown["text/plain"] for shown in result.displays] == ["[1] 2", "[1] 7", "NULL"]
    assert result.value == '[1] "é😀"'
    assert r.run("nchar(.Last.value)").value == "[1] 2"


@pytest.mark.parametrize("code", ["", "# a comment", "x <- 1\r\ny <- 2\r\n"])
def test_some_cells_show_nothing(r, code):
    assert r.run(code).ok().outputs == []


def test_system_keeps_its_arguments(r):
    code = """run <- function(...) system(...)
        cat("timeout" %in% names(formals(system2)), run("echo a", int = TRUE),
            sapply("echo b", system, TRUE), do.call(system2, list("echo", "c", stdout = TRUE)))"""
    assert r.run(code).ok().stdout == "TRUE a b c"
    assert r.run("system('true')").ok().outputs == []


def test_streams_keep_their_order(r):
    result = r.run("""
        cat("a\\n"); message("b"); system("echo c"); print("d"); system("echo e >&2")
        f <- function() warning("f"); f(); cat("g")""").ok()
    assert streams(result) == [
        ("stdout", "a\n"),
        ("stderr", "b\n"),
        ("stdout", 'c\n[1] "d"\n'),
        ("stderr", "e\nWarning message in f():\n“f”\n"),
        ("stdout", "g"),
    ]


@pytest.mark.parametrize(
    "wait",
    [
        "cat('early'); while (!file.exists('go')) Sys.sleep(0.01)",
        "system('printf early; until test -e go; do sleep 0.01; done')",
    ],
)
def test_output_is_live(r, wait):
    request = r.submit(f"{{ {wait}; unlink('go') }}")
    r.wait_for_text("early", request)
    r.workspace.write("go", "")
    r.finish(request).ok()


def test_a_flood_arrives_whole(r):
    result = r.run("for (i in 1:20000) cat('line', i, '\\n')").ok()
    assert result.stdout == "".join(f"line {i} \n" for i in range(1, 20001))


def test_forked_workers_print_and_leave(r):
    result = r.run("sum(unlist(parallel::mclapply(1:2, \\(i) { cat(i); i }, mc.cores = 2)))")
    assert (sorted(result.stdout), result.value) == (["1", "2"], "[1] 3")


def test_the_warn_option_holds(r):
    assert r.run("options(warn = -1); warning('quiet'); options(warn = 0)").ok().stderr == ""
    strict = r.run("options(warn = 2); tryCatch(warning('loud'), finally = options(warn = 0))")
    assert (strict.state, strict.reply["evalue"]) == ("failed", "(converted from warning) loud")
    assert r.run("warning('top')").stderr == "Warning message:\n“top”\n"


def test_an_error_shows_its_stack_and_stops_the_cell(r):
    result = r.run("inner <- function(x) stop('boom')\nouter <- \\() inner(1)\nouter()\ncat('on')")
    assert (result.state, result.reply["evalue"], result.stdout) == ("failed", "boom", "")
    cell = f"<cell {result.reply['execution_count']}>"
    assert result.error["traceback"] == [
        "Error in inner(1): boom",
        "Traceback:",
        "1. outer()",
        f"2. inner(1)   # at line 2 of {cell}",
        f'3. stop("boom")   # at line 1 of {cell}',
    ]
    assert result.record["error"]["line"] == 3
    assert "2: inner(1)" in r.run("traceback()").stdout


def test_a_syntax_error_runs_nothing(r):
    result = r.run("cat('ran')\n1 +* 2")
    assert (result.state, result.stdout, result.record["error"]["line"]) == ("failed", "", 2)


@pytest.mark.parametrize(
    "code",
    [
        "again <- function() again(); again()",
        "stop(simpleCondition('no error'))",
        "options(error = NULL); stop(simpleCondition('no error'))",
        "invokeRestart('abort')",
        "stop(structure(class = c('odd', 'error', 'condition'), list()))",
        "stop(rawToChar(as.raw(255)))",
        "stop(errorCondition(strrep('x', 1e7)))",
        "do.call(function(...) stop('big'), list(1:1e6 + 0))",
        "print.broken <- function(x) stop('in print'); structure(1, class = 'broken')",
        "quit(status = 3)",
    ],
)
def test_any_failure_ends_the_cell_only(r, code):
    result = r.run("kept <- 41\n" + code)
    assert result.state == "failed"
    assert len(str(result.error)) < 300_000
    assert r.run("kept + 1").value == "[1] 42"


def test_quit_ends_the_cell_and_asks_a_console_to_leave(r):
    result = r.run("try(q()); cat('on')").ok()
    assert (result.stdout, result.reply["payload"][0]["source"]) == ("", "ask_exit")


@pytest.mark.parametrize(
    "code",
    [
        "rm(list = ls(all.names = TRUE))",
        "closeAllConnections()",
        "sink()",
        "graphics.off()",
        "c <- list <- paste <- eval <- send <- function(...) stop('masked')",
        "options(OutDec = ',', scipen = -9, digits = 1, keep.source = FALSE)",
        "system('cat; for n in 3 4 5; do (echo junk >&$n) 2>/dev/null; done')",
        "setwd(tempdir())",
    ],
)
def test_the_runner_is_out_of_reach(r, code):
    r.run("options(before = options()[c('OutDec', 'scipen', 'digits')], home = getwd())").ok()
    r.run(code).ok()
    result = r.run("cat('out'); message('err'); TRUE").ok()
    assert (result.stdout, result.stderr, result.value) == ("out", "err\n", "[1] TRUE")
    r.run("rm(list = ls()); options(getOption('before')); setwd(getOption('home'))").ok()


def test_a_sink_that_outlasts_its_cell_does_not_silence_the_notebook(r):
    assert r.run("sink('log.txt'); cat('one\\n'); 2; stop('early')").stdout == ""
    assert r.run("cat('three\\n')").stdout == "three\n"
    assert r.run("sink(); cat('four\\n')").stdout == "four\n"
    assert (r.workspace / "log.txt").read_text() == "one\n[1] 2\nthree\n"


def test_user_expressions_are_answered(r):
    asked = {"good": "n * 2", "bad": "stop('no')"}
    answers = r.run("n <- 4", user_expressions=asked).reply["user_expressions"]
    assert answers["good"]["data"] == {"text/plain": "[1] 8"}
    assert (answers["bad"]["status"], answers["bad"]["evalue"]) == ("error", "no")


def test_readline_asks_the_frontend(r):
    request = r.submit("readline('Name? ')")
    question = r.wait_for("input_request", request)
    assert question["content"] == {"prompt": "Name? ", "password": False}
    r.answer(question, "Zoë")
    assert r.finish(request).value == '[1] "Zoë"'
    assert "cannot give any" in r.run("readline()", allow_stdin=False).reply["evalue"]


def test_the_browser_reads_from_the_frontend(r):
    result = r.run("(function(a) { browser(); a })(3)", inputs=["a <- a * 5", "c"])
    assert result.ok().value == "[1] 15"


@pytest.mark.parametrize(
    "work",
    [
        "Sys.sleep(600)",
        "repeat {}",
        "repeat try(Sys.sleep(1))",
        "readline()",
    ],
)
def test_an_interrupt_keeps_variables(r, work):
    request = r.submit(f"kept <- 7; cat('working'); {work}; kept <- 8")
    r.wait_for_text("working", request)
    r.interrupt()
    assert r.finish(request).state == "interrupted"
    assert r.run("kept").value == "[1] 7"


def test_an_interrupt_stops_a_loop_of_commands(r):
    request = r.submit("for (i in 1:9) system('echo working; exec sleep 600')")
    r.wait_for_text("working", request)
    r.interrupt()
    assert r.finish(request).state == "interrupted"
    assert r.run("i").value == "[1] 1"


@pytest.mark.parametrize("work", ["Sys.sleep(600)", "repeat {}"])
def test_an_interrupt_that_comes_twice_counts_once(r, work):
    """VS Code signals the runner and the gateway. This handler asks for the second at once."""
    pid = int(r.run("poke <- tools::pskill; cat(Sys.getpid())").stdout)
    again = f"{{ poke({r.pid}, {signal.SIGINT:d}); Sys.sleep(0.3); 'tidy' }}"
    request = r.submit(f"tryCatch({{ cat('working'); {work} }}, interrupt = \\(i) {again})")
    r.wait_for_text("working", request)
    os.kill(pid, signal.SIGINT)
    assert r.finish(request).value == '[1] "tidy"'


def test_an_interrupt_is_harmless_while_idle(r):
    pid = int(r.run("cat(Sys.getpid())").stdout)
    r.interrupt()
    os.kill(pid, signal.SIGINT)
    assert r.run("Sys.sleep(0.01); cat(Sys.getpid())").ok().stdout == str(pid)


def test_a_time_limit_stops_a_cell_gently(r):
    result = r.run("kept <- 9; Sys.sleep(600)", cellgate={"timeout": 0.3})
    assert result.state == "timed_out"
    assert r.run("kept").value == "[1] 9"


def test_every_name_in_the_runners_source_is_defined(r):
    """lintr sees one file at a time, so this takes the place of its usage check."""
    check = """for (f in c("saving.R", "loading.R")) environment(readline)$load_snapshot_code(f)
        codetools::checkUsageEnv(environment(readline), suppressLocalUnused = FALSE)"""
    assert r.run(check).ok().stdout == ""


@pytest.mark.parametrize(
    ("code", "longest", "rounds"), [("cat(1); 1; 2", 0.003, 40), ("1:2; plot(1)", 0.05, 8)]
)
def test_an_interrupt_at_any_moment_leaves_nothing_behind(r, code, longest, rounds):
    r.run(code).ok()
    moments = random.Random(6)
    for _ in range(rounds):
        request = r.submit(code, stop_on_error=False)
        time.sleep(moments.uniform(0, longest))
        r.interrupt()
        assert r.finish(request).state in ("completed", "interrupted")
        after = r.run("Sys.sleep(0.001); sink.number() + length(dev.list())")
        assert (after.value, len(after.outputs)) == ("[1] 0", 1)
