"""The names that R cells report, as the ledger holds them."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

pytestmark = pytest.mark.r

# What runs first (a cell a line), the cell, and its names.
CASES = [
    ("", "1", ""),
    ("a <- 1; b <- 2", "b <- a + 1", "used a; defined b"),
    ("a <- 1", "a <- a + 1", "used a; defined a"),
    ("a <- 1", "a <- 2; b <- a", "defined a b"),
    ("a <- 1", "a -> b; 'c' = b", "used a; defined b c"),
    ("a <- list(); i <- 1", "a$x[i] <- 2", "used a i; mutated a"),
    ("a <- 1:2", "names(a) <- c('x', 'y')", "used a; mutated a"),
    ("a <- list(b = 1); b <- 2", "a$b", "used a"),
    ("a <- 1; b <- 2", "rm(a)", "used a; deleted a"),
    ("c <- 1", "a <- c(1, 2)", "defined a"),
    ("pi <- 3\nrm(pi)", "a <- pi", "used pi; defined a"),
    ("", "a <- exists('absent')", "used absent; defined a"),
    ("a <- 1", "if (FALSE) a <- 2", "mutated a"),
    ("a <- 1", "if (FALSE) a <- 2; b <- a", "used a; defined b; mutated a"),
    ("d <- 0; i <- 0", "for (i in 1:2) { d <- i; print(d) }", "defined d i"),
    ("b <- 1", "a <- 1; stop('no'); b <- 2", "defined a"),
    ("b <- 1", "{ a <- 1; stop('no'); b <- 2 }", "defined a; mutated b"),
    ("a <- 1", "local({ a <- 2; a })", ""),
    ("k <- 1", "f <- function() k", "defined f"),
    ("f <- function(x) g(x); g <- function(x) x * k; k <- 2; x <- 1", "f(1)", "used f g k"),
    ("f <- function(x) k; k <- 2", "y <- sapply(1, 'f')", "used f k; defined y"),
    ("fs <- list(f = function() k); k <- 2", "fs$f()", "used fs k"),
    ("n <- 0; up <- function() n <<- n + 1", "up()", "used n up; mutated n"),
    ("up <- local({ n <- 0; function() n <<- n + 1 })", "up()", "used up; mutated up"),
    ("x <- 1:3; y <- c(1, 3, 2); f <- y ~ x", "m <- lm(f)", "used f x y; defined m"),
    ("m <- lm(dist ~ speed, cars)", "s <- coef(m)", "used m; defined s"),
    ("`%+%` <- function(a, b) k; k <- 1", "1 %+% 2", "used %+% k"),
    (
        "print.own <- function(x, ...) cat(k); k <- 1; o <- structure(1, class = 'own')",
        "o",
        "used k o print.own",
    ),
    ("a <- 1", "s <- glue::glue('{a}')", "used a; defined s"),
    ("a <- 1; b <- 2", "s <- c('{a}_mean', '~/b')", "used a; defined s"),
    ("s <- '{a}'\na <- 1", "t <- glue::glue(s)", "used a s; defined t"),
    ("n <- 'f'\nf <- function() k; k <- 1", "do.call(n, list())", "used f k n"),
    ("k <- 1", "if (FALSE) filter(a > .env$k)", "used k"),
    ("t <- data.table::data.table(a = 1); wanted <- 'a'", "t[, ..wanted]", "used t wanted"),
    ("f <- Vectorize(function(x) x * k); k <- 2", "f(1)", "used f k"),
    ("f <- (function(n) function() n)(k); k <- 2", "f()", "used f k"),
    ("up <- local({ e <- new.env(); function() e$n <- 1 })", "up()", "used up; mutated up"),
    ("a <- 1", "rm(list = ls()); b <- 1", "defined b; deleted a"),
    ("e <- new.env(); same <- e; box <- list(e)", "e$x <- 1", "used e; mutated box e same"),
    (
        "l <- list(e = new.env()); put <- function(to) to$x <- 1",
        "put(l$e)",
        "used l put; mutated l",
    ),
    ("e <- new.env(); e$x <- 1", "y <- e$x", "used e; defined y"),
    ("e <- new.env(); put <- function(to) to$x <- 1", "put(e)", "used e put; mutated e"),
    (
        "o <- R6::R6Class(public = list(n = 0, up = function() self$n <- 1))$new()",
        "o$up()",
        "used o; mutated o",
    ),
    ("t <- data.table::data.table(a = 1); same <- t", "t[, b := 2]", "used t; mutated same t"),
    ("t <- data.table::data.table(a = 1)", "data.table::setnames(t, 'z')", "used t; mutated t"),
    ("t <- data.table::data.table(a = 1)", "u <- t[a > 0]", "used t; defined u"),
    ("a <- 1", "assign('b', get('a'))", "used a; defined b"),
    ("a <- 1; n <- 'a'", "b <- get(n)", "used * n; defined b"),
    ("", "eval(parse(text = 'z <- 1'))", "used *; defined z; mutated *; uncertain eval()"),
    (
        "z <- 1; save(z, file = 'z.rda'); rm(z)",
        "load('z.rda')",
        "defined z; mutated *; uncertain load()",
    ),
    (
        "k <- 1; z <- 1; writeLines('b <- k + 1', 'more.R')",
        "source('more.R')",
        "used k; defined <module more.R> b",
    ),
    (
        "writeLines('b <- 1', 'more.R')",
        "source(sub('x', '', 'more.R'))",
        "used *; defined b; mutated *; uncertain source()",
    ),
    ("delayedAssign('p', 1)", "p", "used * p; uncertain a delayed or active binding"),
    ("m <- memoise::memoise(function() k); k <- 1", "m()", "used k m; mutated m"),
    ("", "data.table::setDTthreads(1)", "mutated *"),
    ("", "setNames(1, 'a')", ""),
    ("", "Sys.setenv(A = 1)", "mutated *"),
    ("", "options(repr.plot.width = 7)", ""),
    ("", "t <- Sys.time()", "defined t; varies clock"),
    ("", "set.seed(1); x <- runif(1)", "defined <random> x"),
    ("set.seed(1)", "x <- runif(1)", "defined x; mutated <random>"),
    ("", "library(tools)", "defined <package:tools>; imported <package:tools>"),
    ("library(tools)", "file_ext('a.b')", "used <package:tools>"),
    ("png('a.png'); plot(1)", "invisible(dev.off())", "mutated <figure>"),
    ("ggplot2::ggplot()", "ggplot2::ggsave('p.pdf')", "used <last plot> <theme>"),
]


def names_of(kernel, code):
    cell_id = kernel.run(code).record["cell_id"]
    database = kernel.workspace / ".cellgate/ledger.db"
    with closing(sqlite3.connect(database)) as ledger:
        (names,) = ledger.execute("SELECT names FROM cells WHERE cell_id = ?", [cell_id]).fetchone()
    return json.loads(names)


def spelled(names):
    kinds = ["used", "defined", "mutated", "deleted", "imported", "varies"]
    parts = [" ".join([kind, *sorted(names[kind])]) for kind in kinds if names.get(kind)]
    parts += [f"uncertain {names['uncertain']}"] if "uncertain" in names else []
    return re.sub(r"<module \d+ ", "<module ", "; ".join(parts))


@pytest.mark.parametrize(("earlier", "code", "expected"), CASES, ids=[case[1] for case in CASES])
def test_names(r, earlier, code, expected):
    r.run("rm(list = ls())").ok()
    for line in earlier.splitlines():
        r.run(line).ok()
    assert spelled(names_of(r, code)) == expected


def test_attaching_a_masked_package_again_needs_its_first_attachment(workspace):
    kernel = workspace.start(language="r")
    kernel.run("library(rlang); library(magrittr)").ok()
    assert spelled(names_of(kernel, "library(rlang)")) == "used <package:rlang>"
    assert "used" not in names_of(kernel, "library(rlang); library(magrittr)")


def test_an_unseeded_draw_varies(workspace):
    names = names_of(workspace.start(language="r"), "x <- runif(1)")
    assert spelled(names) == "defined x; varies randomness"


def test_looking_runs_no_code_and_copies_no_vector(r):
    r.run("makeActiveBinding('live', \\() cat('ran'), globalenv()); big <- c(1, 2)").ok()
    r.run("big[1] <- 0; invisible(tracemem(big))").ok()
    assert r.run("if (FALSE) live; big[2] <- 0").ok().stdout == ""
    assert r.run("total <- sum(big); big[1] <- 1; rm(live)").ok().stdout == ""
