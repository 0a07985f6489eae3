"""Snapshots of R's variables."""

import contextlib
import json
import os
import random
import signal
import sqlite3
import subprocess

import psutil
import pytest
from saving import command, crash, missing, recover, run_all, undo, variables

from support.postgresql import postgresql_server

pytestmark = pytest.mark.r

KILL = "tools::pskill(Sys.getpid(), 9)"
ADDRESS = "data.table::address"


@pytest.fixture
def r(workspace):
    return workspace.start(language="r")


def holds(kernel, *conditions):
    for condition in conditions:
        assert kernel.run(f"cat(isTRUE({condition}))").ok().stdout == "TRUE", condition


def query(workspace, sql, *values):
    with contextlib.closing(sqlite3.connect(workspace / ".cellgate/ledger.db")) as ledger, ledger:
        return ledger.execute(sql, values).fetchone()


def names_of(workspace, kernel, code):
    [cell] = run_all(kernel, code)
    return json.loads(query(workspace, "SELECT names FROM cells WHERE cell_id = ?", cell)[0])


def lose_and_load(kernel):
    """All must come back from the snapshot."""
    assert {name: e["reason"] for name, e in variables(kernel).items() if not e["saved"]} == {}
    crash(kernel, KILL)
    report = recover(kernel)
    assert (missing(report), report["cells"], report["notices"]) == ({}, [], [])


def test_values_come_back_after_each_kind_of_death_with_no_side_effect_repeated(workspace):
    notebook = {"JPY_SESSION_NAME": "a.ipynb"}
    r = workspace.start(language="r", env=notebook, interrupt_grace="0.2")

    def draw():
        run_all(r, "x <- c(get0('x'), sample(1e6, 1)); write(tail(x, 1), 'log', append = TRUE)")

    def check(count):
        assert missing(recover(r)) == {}
        holds(r, f"length(x) == {count} && all(x == scan('log', quiet = TRUE))")

    for count, death in enumerate([KILL, "tools::pskill(Sys.getpid(), 11)", "quit_now()"], 1):
        run_all(r, "quit_now <- function() .Internal(quit('no', 3, FALSE))")
        draw()
        assert "%cellgate recover" in crash(r, death).error["evalue"]
        check(count)
    draw()
    assert r.run("suspendInterrupts(repeat {})", cellgate={"timeout": 0.1}).state == "timed_out"
    check(4)
    draw()
    r.restart()
    check(5)
    runner = int(r.run("cat(Sys.getpid())").stdout)
    draw()
    run_all(r, "0")
    os.killpg(r.process.pid, signal.SIGKILL)
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(runner).kill()
    r.process.wait()
    r = workspace.start(language="r", env=notebook)
    check(6)
    assert workspace.cli("check").returncode == 0


def test_what_was_shared_comes_back_shared(workspace, r):
    run_all(
        r,
        "e <- new.env(); e$n <- 1; twin <- e; nest <- list(list(e)); k <- 2; f <- function() k",
        "make <- function() { n <- 0; list(up = function() n <<- n + 1, get = function() n) }\n"
        "both <- make(); up <- both$up; up()",
        "Stack <- R6::R6Class('Stack', private = list(items = NULL),\n"
        "  public = list(push = function(x) private$items <- c(private$items, x)),\n"
        "  active = list(top = function() tail(private$items, 1)))\n"
        "s <- Stack$new(); s$push(1); also <- s; other <- Stack$new()",
        "print.money <- function(x, ...) cat('$', unclass(x)); m <- structure(3, class = 'money')",
        "`<.money` <- function(a, b) 'less'; `a b` <- 'é'; .hidden <- NULL; h <- host",
    )
    lose_and_load(r)
    run_all(r, "e$n <- 5; k <- 3; up(); also$push(7)")
    holds(
        r,
        "twin$n == 5 && identical(nest[[1]][[1]], e) && f() == 3 && both$get() == 2",
        "s$top == 7 && is.null(other$top) && is.null(Stack$new()$top)",
        "(m < m) == 'less' && `a b` == 'é' && is.null(.hidden) && identical(h, host)",
    )
    assert "print.money" in names_of(workspace, r, "print(m)")["used"]


def test_data_tables_take_new_columns_by_reference(r):
    run_all(
        r,
        "library(data.table); dt <- data.table(a = 3:1, g = c('x', 'y', 'x')); setkey(dt, a)",
        "alias <- dt; apart <- copy(dt); box <- list(dt, own = data.table(z = 1))",
        "e <- new.env(); e$t <- dt; lockBinding('t', e)",
        "adder <- (function(d) { force(d); function() d[, late := 1] })(dt)",
        "setClass('Has', representation(t = 'ANY')); has <- new('Has', t = dt)",
        "grow <- function(table) table[, b := 2]",
    )
    lose_and_load(r)
    assert r.run("invisible({ grow(dt); grow(box$own); adder() })").ok().stderr == ""
    holds(
        r,
        "all(sapply(list(dt, alias, box[[1]], e$t, has@t), ncol) == 4) && ncol(apart) == 2",
        "ncol(box$own) == 2 && key(dt) == 'a' && bindingIsLocked('t', e)",
    )


def test_models_plots_and_tibbles_work_again(workspace, r):
    workspace.write("a.csv", "x,y\n1,2\n")
    run_all(
        r,
        "d <- mtcars; fit <- lm(mpg ~ wt, d); logit <- glm(am ~ wt, binomial, d)",
        "robust <- MASS::rlm(mpg ~ wt, d); want <- list(predict(fit, d), predict(logit, d))",
        "library(ggplot2); theme_set(theme_bw(20)); p <- ggplot(d, aes(wt, mpg)) + geom_point()",
        "q <- ggplot(d, aes(wt)) + geom_point(aes(y = hp)); ggsave('one.png', p, dpi = 30)",
        "read <- readr::read_csv('a.csv'); twice <- memoise::memoise(function(n) runif(n))",
        "drawn <- twice(1)",
    )
    lose_and_load(r)
    run_all(r, "ggsave('two.png', p, dpi = 30)")
    assert (workspace / "one.png").read_bytes() == (workspace / "two.png").read_bytes()
    holds(
        r,
        "identical(want, list(predict(fit, d), predict(logit, d)))",
        "length(coef(update(fit, . ~ . + hp))) == 3 && inherits(summary(robust), 'summary.rlm')",
        "identical(q$layers[[1]]$geom, GeomPoint) && read$y == 2 && twice(1) == drawn",
    )
    run_all(r, "p <- p + geom_line()")
    assert undo(r)["changes"] == {"p": "restored"}


def test_s4_and_reference_classes_dispatch_again_and_are_undone(r):
    run_all(
        r,
        "setClass('Shape', representation('VIRTUAL'))\n"
        "Sq <- setClass('Sq', contains = 'Shape', representation(side = 'numeric'),\n"
        "  validity = function(object) if (object@side < 0) 'negative' else TRUE)",
        "setGeneric('area', function(x) standardGeneric('area'))\n"
        "setMethod('area', 'Sq', function(x) x@side^2)\n"
        "setMethod('show', 'Shape', function(object) cat('a shape'))\n"
        "setMethod('length', 'Sq', function(x) 4L)\n"
        "setMethod('summary', 'Sq', function(object, ...) 'square'); sq <- Sq(side = 3)",
        "Account <- setRefClass('Account', fields = list(sum = 'numeric'),\n"
        "  methods = list(pay = function(x) { sum <<- sum + x; invisible(.self) }))\n"
        "mine <- Account$new(sum = 1); joint <- mine",
    )
    lose_and_load(r)
    holds(
        r,
        "area(sq) == 9 && is(sq, 'Shape') && length(sq) == 4 && summary(sq) == 'square'",
        "capture.output(sq) == 'a shape' && area(new('Sq', side = 1)) == 1",
        "inherits(try(Sq(side = -1), silent = TRUE), 'try-error')",
        "mine$pay(2)$sum == 3 && joint$sum == 3 && Account$new(sum = 0)$pay(1)$sum == 1",
    )
    variables(r)
    run_all(
        r,
        "setMethod('area', 'Sq', function(x) 0); setMethod('nchar', 'Sq', function(x) 0)\n"
        "setMethod('show', 'Sq', function(object) cat('other')); setClass('New', contains = 'Sq')",
    )
    undo(r)
    holds(r, "area(sq) == 9", "capture.output(sq) == 'a shape'", "!isClass('New')")


def test_promises_and_active_bindings_are_not_forced(workspace, r):
    run_all(
        r,
        "k <- 1; delayedAssign('lazy', k * 2); makeActiveBinding('now', function() k, globalenv())",
        "wrap <- (function(x) function() x)(k); fixed <- 1; lockBinding('fixed', globalenv())",
    )
    assert [variables(r)[name]["type"] for name in ("lazy", "now")] == ["promise", "active binding"]
    lose_and_load(r)
    run_all(r, "k <- 5")
    undo(r)
    run_all(r, "k <- 4")
    holds(r, "lazy == 8 && now == 4 && wrap() == 4 && bindingIsLocked('fixed', globalenv())")


def test_a_pointer_is_replayed_or_named_and_never_comes_back_dead(workspace, r):
    run_all(
        r,
        "closed <- file('c', 'w'); close(closed)",
        "log <- file('log', 'a'); writeLines('once', log); flush(log); n <- runif(1)",
        "page <- xml2::read_xml('<a>text</a>')",
        "cluster <- structure(list(xml2::read_xml('<a/>')), class = 'cluster')",
        "xml2::xml_set_text(cluster[[1]], 'sent'); write('', 'effect')",
    )
    reasons = {name: entry["reason"] for name, entry in variables(r).items() if not entry["saved"]}
    pointer = "it holds an external pointer"
    assert reasons == {"log": "it holds a connection", "page": pointer, "cluster": pointer}
    crash(r, KILL)
    report = recover(r)
    assert set(missing(report)) == {"log"} and "made anew" in report["names"]["cluster"]["remark"]
    holds(r, "xml2::xml_text(page) == 'text' && n < 1 && !exists('log', inherits = FALSE)")
    assert (workspace / "log").read_text() == "once\n"


def test_a_database_connection_is_made_anew_with_no_second_insert(r):
    with postgresql_server() as server:
        connect = f"""con <- DBI::dbConnect(RPostgreSQL::PostgreSQL(), host = '127.0.0.1',
            port = {server.port}, user = 'postgres', dbname = 'template1')"""
        r.run(connect, cellgate={"replay_policy": "safe"}).ok()
        run_all(
            r,
            "DBI::dbExecute(con, 'create table t (n int); insert into t values (1)')",
            "rows <- DBI::dbGetQuery(con, 'select * from t'); box <- list(list(con))",
            "fit <- glm(am ~ wt, binomial, mtcars); f <- (function(x, ...) function() 1)(, 2)",
        )
        reasons = {name: e["reason"] for name, e in variables(r).items() if not e["saved"]}
        assert reasons == dict.fromkeys(["con", "box"], "it holds a connection")
        crash(r, KILL)
        assert set(missing(recover(r))) == {"box"}
        holds(r, "identical(DBI::dbGetQuery(con, 'select * from t'), rows) && nrow(rows) == 1")


def test_the_setup_comes_back_and_goes_back(workspace, r):
    workspace.write("sub/helper.R", "scale <- runif(1); times <- function(x) x * scale")
    run_all(
        r,
        "library(tools); library(splines); attach(list(column = 1), name = 'data'); library(grid)",
        "setwd('sub'); options(digits = 4, own = 1); Sys.setenv(STAGE = 'test')",
        "source('helper.R'); sink('sunk'); palette(c('red', 'blue'))",
        "sink(); registerS3method('format', 'odd', function(x, ...) 'odd'); path <- search()",
        "RNGkind('Wichmann-Hill'); set.seed(1); want <- runif(2); set.seed(1); runif(1)",
    )
    lose_and_load(r)
    setup = (
        "identical(search(), path) && column == 1 && basename(getwd()) == 'sub'",
        "getOption('digits') == 4 && getOption('own') == 1 && Sys.getenv('STAGE') == 'test'",
        "format(structure(1, class = 'odd')) == 'odd' && length(palette()) == 2",
    )
    holds(r, *setup)
    assert "<package:tools>" in names_of(workspace, r, "toTitleCase(format(times(1)))")["used"]
    run_all(
        r,
        "setwd('..'); options(digits = 9, more = 1); Sys.setenv(STAGE = 'x', MORE = 1); runif(5)",
    )
    undo(r)
    holds(r, *setup, "is.null(getOption('more')) && Sys.getenv('MORE') == ''")
    assert names_of(workspace, r, "stopifnot(runif(1) == want[2])")["mutated"] == ["<random>"]


def test_setup_that_is_not_saved_is_named(workspace, r):
    run_all(
        r, "Sys.setenv(MY_TOKEN = paste0('zq81', 'kept')); knitr::opts_chunk$set(a = 1); x <- 1"
    )
    variables(r)
    crash(r, KILL)
    [notice] = recover(r)["notices"]
    assert "MY_TOKEN" in notice and "knitr::opts_chunk$set()" in notice
    holds(r, "x == 1 && Sys.getenv('MY_TOKEN') == ''")


def test_undo_and_redo_leave_other_variables_the_same_objects(r):
    run_all(
        r,
        "library(data.table); dt <- data.table(a = 1:5 + 0); alias <- dt; df <- mtcars; gone <- 1",
        "big <- runif(1e6); e <- new.env(); f <- function() 1",
        f"marks <- c({ADDRESS}(big), {ADDRESS}(e), {ADDRESS}(f))",
        "dt[, b := sum(big)]; df <- head(df, 3); fresh <- f() + f() + f(); rm(gone)",
        "dt[a == 2]",
    )
    changes = dict.fromkeys(["dt", "alias", "df", "gone"], "restored") | {"fresh": "removed"}
    assert undo(r)["changes"] == changes
    holds(r, "ncol(alias) == 1 && nrow(df) == 32 && gone == 1 && !exists('fresh')")
    undo(r, verb="redo")
    holds(r, "ncol(alias) == 2 && nrow(df) == 3 && fresh == 3 && !exists('gone')")
    holds(r, f"identical(marks, c({ADDRESS}(big), {ADDRESS}(e), {ADDRESS}(f)))")
    # Nor does the runner go on holding one, which would make the next change to it a copy.
    run_all(r, f"big[1] <- 0; mark <- {ADDRESS}(big)", "gone <- 2")
    undo(r)
    holds(r, f"{{ big[2] <- 0; mark == {ADDRESS}(big) }}")


def test_a_change_by_reference_that_the_code_does_not_show_is_undone(workspace, r):
    run_all(
        r,
        "library(data.table); dt <- data.table(a = as.character(1:3e5)); column <- dt$a",
        "poke <- data.table::set",
    )
    variables(r)
    assert names_of(workspace, r, "poke(dt, 1L, 'a', 'new')")["perhaps"] == ["dt"]
    lose_and_load(r)
    holds(r, "dt$a[1] == 'new' && column[1] == 'new'")
    variables(r)
    run_all(r, "poke(dt, 1L, 'a', 'newer')")
    assert undo(r)["changes"] == {"dt": "restored"}
    holds(r, "dt$a[1] == 'new'")


def test_a_changed_column_costs_the_store_that_column(workspace, r):
    def stored():
        variables(r)
        sql = """SELECT sum(size) FROM (SELECT DISTINCT value ->> 'sha256', value ->> 'size'
            AS size FROM saved_groups, json_each(manifest, '$.pieces'))"""
        return query(workspace, sql)[0]

    run_all(r, "n <- 2e5; df <- data.frame(s = 'a', a = runif(n), t = paste(1:n), b = runif(n))")
    column = 8 * 200_000
    for change in ("df$a <- runif(n)", "df$s <- NULL", "df <- cbind(first = runif(n), df)"):
        before = stored()
        run_all(r, change)
        assert stored() - before < (0.05 if "NULL" in change else 1.05) * column


def test_a_value_past_the_limit_or_of_another_version_is_replayed(workspace):
    r = workspace.start(language="r", snapshot_limit="100K")
    run_all(r, "big <- numeric(1e5)", "small <- 1")
    assert "snapshot_limit" in variables(r)["big"]["reason"]
    query(workspace, "UPDATE saved_groups SET manifest = json_replace(manifest, '$.format', 'S')")
    crash(r, KILL)
    report = recover(r)
    assert missing(report) == {} and "saved by S" in report["names"]["small"]["remark"]
    holds(r, "length(big) == 1e5 && small == 1")


def test_two_languages_come_back_and_go_back_together(workspace, kernel):
    run_all(kernel, "import os; x = os.urandom(2); y = x", "%%r\nx <- runif(1); y <- x")
    cells = run_all(kernel, "x = 0", "%%r\nx <- 0")
    undo(kernel, cells[0])
    kernel.restart()
    [report] = command(kernel, "recover")
    assert [(each["state"], each["loaded"]) for each in report["names"] if each["name"] == "x"] == [
        ("recovered", True)
    ] * 2
    run_all(kernel, "assert x == y", "%%r\nstopifnot(x == y)")


def test_an_agent_undoes_and_recovers_in_the_sandbox_and_nowhere_else(workspace):
    agent = workspace.start(language="r", agent=True)
    run_all(agent, "x <- sample(1e6, 1); write(x, 'x')", "x <- 0; write(x, 'x')")
    undo(agent)
    crash(agent, KILL)
    recover(agent)
    holds(agent, "x > 0 && x == scan('x', quiet = TRUE)")
    variables(agent)
    agent.shutdown()
    assert "only in the sandbox" in missing(recover(workspace.start(language="r")))["x"]


def test_random_cells_undos_and_crashes_match_a_plain_run_of_those_that_survive(workspace, r):
    chance = random.Random(14)
    start = "set.seed(1); a <- b <- c <- new.env(); v <- 0"
    forms = [
        "{0} <- {1}; v <- v + 1",
        "{0} <- new.env(); {0}$n <- {n}",
        "{0}$n <- c({1}$n, {n})",
        "{0}$link <- {1}; {0}$m <- {n}",
        "v <- c(v, runif(1))",
    ]
    show = "dput(list(v, runif(1), lapply(list(a, b, c), function(e) list(e$n, e$m, "
    show += "sapply(list(a, b, c), identical, e), sapply(list(a, b, c), identical, e$link)))))"
    surviving = []
    run_all(r, start)
    for n in range(40):
        deed = chance.random()
        if deed < 0.25 and surviving:
            undo(r)
            surviving.pop()
        elif deed < 0.33:
            crash(r, KILL)
            assert missing(recover(r)) == {}
        else:
            surviving.append(chance.choice(forms).format(*chance.sample("abc", 2), n=n))
            run_all(r, surviving[-1])
    plain = subprocess.run(
        ["Rscript", "-"], input="\n".join([start, *surviving, show]), capture_output=True, text=True
    )
    assert r.run(show).ok().stdout == plain.stdout != ""
