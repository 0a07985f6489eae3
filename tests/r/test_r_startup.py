"""Which R starts, and the session that it gives."""

import os
import shutil

import pytest

from support import PROGRAM

pytestmark = pytest.mark.r


def wrap_r(folder, label):
    """An R in `folder` that can be told from the others."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "R").write_text(f'#!/bin/sh\nWHICH={label} exec {shutil.which("R")} "$@"\n')
    (folder / "R").chmod(0o755)


def test_a_new_session(workspace):
    workspace.write(".Rprofile", "options(repr.plot.width = 3); cat('chatter'); library(tools)\n")
    kernel = workspace.start(language="r", env={"LANG": "C", "LC_ALL": None})
    facts = [
        "length(ls(all.names = TRUE)) == 0",
        "!any(c('jsonlite', 'repr') %in% loadedNamespaces())",
        "is.null(dev.list())",
        "all(paste0('package:', c('methods', 'stats', 'utils', 'tools')) %in% search())",
        "getOption('repr.plot.width') == 3",
        "getOption('repr.plot.height') == 7",
        "getOption('jupyter.in_kernel')",
        "!interactive()",
        "toupper('é') == 'É'",
        "system2('Rscript', '-e 1', stdout = TRUE) == 'chatter[1] 1'",
    ]
    assert {fact: kernel.run(fact).value for fact in facts} == dict.fromkeys(facts, "[1] TRUE")


@pytest.mark.parametrize("place", ["home", "python", "conda"])
def test_the_nearest_r_is_chosen(workspace, place):
    places = ["home", "python", "conda"]
    for label in places[places.index(place) :]:
        wrap_r(workspace.outside / label / "bin", label)
    python = workspace.outside / "python/bin/python"
    python.parent.mkdir(parents=True, exist_ok=True)
    python.symlink_to(workspace.python)
    env = {"R_HOME": workspace.outside / "home", "CONDA_PREFIX": workspace.outside / "conda"}
    kernel = workspace.start(language="r", python=python, env=env)
    assert kernel.run("cat(Sys.getenv('WHICH'))").stdout == place


def test_without_r_the_cell_says_how_to_install_it(workspace, bare_python):
    kernel = workspace.start(python=bare_python, env={"PATH": os.path.dirname(bare_python)})
    result = kernel.run("%%r\n1")
    assert (result.state, result.record["executed"]) == ("runtime_unavailable", False)
    assert "r-base" in str(result.error)
    assert kernel.run("1 + 1").value == "2"


def test_base_r_alone_runs_cells_and_names_what_is_missing(workspace):
    kernel = workspace.start(language="r")
    kernel.run(".libPaths(character(), include.site = FALSE)").ok()
    assert kernel.run("data.frame(a = 1)").value == "  a\n1 1"
    assert "Arithmetic Mean" in kernel.run("?mean").reply["payload"][0]["data"]["text/plain"]
    asked = {"code": "mean", "cursor_pos": 4, "detail_level": 0}
    assert "Arithmetic Mean" in kernel.request("inspect_request", asked).reply["data"]["text/plain"]
    assert "image/png" in kernel.run("plot(1)").ok().displays[0]
    assert 'install.packages("jsonlite")' in kernel.run("host$submit_output(1)").reply["evalue"]


@pytest.mark.parametrize(
    ("repos", "start"),
    [("c(CRAN = '@CRAN@')", "https://"), ("c(own = 'file:///own')", "file:///own"), ("NULL", "")],
)
def test_packages_install_from_the_profiles_mirror_or_a_default(workspace, repos, start):
    workspace.write(".Rprofile", f"invisible(loadNamespace('utils')); options(repos = {repos})\n")
    chosen = workspace.start(language="r").run("cat(getOption('repos'))").ok().stdout
    assert chosen[: len(start) or None] == start


def test_a_broken_profile_is_named_as_the_cause(workspace):
    workspace.write(".Rprofile", "stop('bad profile')\n")
    result = workspace.start(language="r").run("1")
    assert result.state == "prepare_failed"
    assert "bad profile" in result.reply["evalue"]


def test_r_runs_without_the_ring(workspace):
    home = workspace.outside / "r"
    workspace.write(home / "bin/R", f'#!/bin/sh\nexec {shutil.which("R")} "$@" 6</dev/null\n')
    (home / "bin/R").chmod(0o755)
    kernel = workspace.start(language="r", env={"R_HOME": home})
    assert kernel.run("cat(any(grepl('cellgate-ring', readLines('/proc/self/maps'))))").stdout == (
        "FALSE"
    )
    result = kernel.run("cat('é\\n'); system('echo child'); cat('c\\n'); message('aside')").ok()
    assert (result.stdout, result.stderr) == ("é\nchild\nc\n", "aside\n")
    assert kernel.run("cat(readline('Name? '))", inputs=["Ada"]).stdout == "Ada"
    forks = "invisible(parallel::mclapply(1:2, \\(i) cat(strrep(i, 3e5)), mc.cores = 2))"
    assert sorted(kernel.run(forks).ok().stdout) == ["1"] * 300000 + ["2"] * 300000


def test_the_arguments_and_what_stand_ins_raise_are_as_in_irkernel(workspace):
    kernel = workspace.start(language="r")
    arguments = kernel.run("cat(commandArgs(trailingOnly = TRUE))")
    assert arguments.stdout == kernel.manager.connection_file
    for call in 'system("exit 4", intern = TRUE)', 'system2("false", stdout = TRUE)':
        warned = kernel.run(f"x <- {call}").ok().stderr
        assert warned.startswith(f"Warning message in {call}:") and warned.count("Warning") == 1
    for call in 'system("ls", intern = 3)', 'Sys.sleep("long")':
        caught = kernel.run(f"cat(deparse(tryCatch({call}, condition = conditionCall)))")
        assert caught.stdout == call
        assert "sleep(time)" not in kernel.run(call).error["evalue"]


@pytest.mark.needs("nm")
def test_the_library_loads_without_what_r_has_taken_out_of_its_api(workspace):
    library = PROGRAM.parent / ".libs/cellgate_r.so"
    symbols = workspace.execute("nm", "--dynamic", "--undefined-only", library).stdout
    kinds = {name: kind for kind, name in map(str.split, symbols.splitlines())}
    assert kinds["Rf_findVarInFrame"] == kinds["PRVALUE"] == kinds["R_GetBindingType"] == "w"
