"""A process works for the cell that started it, or for the latest that gave it something to do."""

import pytest

from support.filing import run, sees
from support.jobs import assert_sound, files, inputs_of, now, when_complete

WORK = "cat in.txt > out.txt; echo > done"
JOB = f"read x < go; {WORK}"
RELEASE = "open('go', 'w').close(); open('done').read()"
STARTS = {
    "popen": f"import subprocess; job = subprocess.Popen({JOB!r}, shell=True)",
    "system": f"import os; os.system({f'({JOB}) &'!r})",
    "no environment": f"import subprocess; job = subprocess.Popen({JOB!r}, shell=True, env={{}})",
    "fork": f"import os\nif not os.fork(): open('go').read(); os.system({WORK!r}); os._exit(0)",
}


@pytest.fixture(autouse=True)
def pipes(workspace):
    workspace.write("in.txt", "new")
    workspace.execute("mkfifo", "go", "done")
    yield
    # A test that fails halfway leaves its job waiting at a pipe, where no kernel's end reaches it.
    for pipe in workspace / "go", workspace / "done":
        with pipe.open("r+b", buffering=0):
            pipe.unlink()


@pytest.mark.parametrize("start", STARTS)
def test_a_job_is_of_the_cell_that_started_it(workspace, kernel, start):
    starter = sees(kernel, STARTS[start])
    later = sees(
        kernel,
        f"{RELEASE}; open('b.txt', 'w').write(open('out.txt').read())",
        ["out.txt"],
        ["b.txt"],
    )
    assert not later.record["started_process"]
    assert files(now(workspace, starter)) == (["in.txt"], ["out.txt"], "complete")
    assert inputs_of(workspace, "b.txt") == ["in.txt"]
    assert_sound(workspace)


@pytest.mark.r
def test_a_job_of_r(workspace):
    kernel = workspace.start(language="r")
    starter = sees(kernel, f"system({f'({JOB})'!r}, wait = FALSE)")
    sees(kernel, "system('true > go; cat done')")
    assert files(now(workspace, starter)) == (["in.txt"], ["out.txt"], "complete")


def test_changes_are_undone_in_the_order_in_which_they_happened(workspace, kernel):
    workspace.write("out.txt", "first")
    sees(kernel, f"open('own.txt', 'w').write('1'); {STARTS['popen']}", written=["own.txt"])
    run(kernel, "open('own.txt', 'w').write('2'); open('out.txt', 'w').write('second')")
    sees(kernel, RELEASE)
    workspace.cli("restore", "out.txt")
    workspace.cli("restore", "own.txt")
    assert [(workspace / name).read_text() for name in ("out.txt", "own.txt")] == ["second", "1"]
    workspace.cli("check")


def test_a_cell_that_overwrites_a_jobs_file_leaves_it_its_version(workspace, kernel):
    starter = run(kernel, STARTS["popen"])
    later = run(kernel, f"{RELEASE}; open('out.txt', 'w').write('later')")
    assert [(v["cell_id"], v["size"]) for v in workspace.json("versions", "out.txt")] == [
        (starter.record["cell_id"], 3),
        (later.record["cell_id"], 5),
    ]


SERVICES = {
    "pool": (
        "import multiprocessing, pathlib; pool = multiprocessing.get_context('fork').Pool(2)",
        "pool.apply(pathlib.Path('in.txt').read_text)",
    ),
    "socket pair": (
        """
        import multiprocessing, pathlib
        ours, theirs = multiprocessing.Pipe()
        def serve():
            while True:
                theirs.send(pathlib.Path(theirs.recv()).read_text())
        multiprocessing.get_context('fork').Process(target=serve, daemon=True).start()
        """,
        "ours.send('in.txt'); ours.recv()",
    ),
    "shell": (
        "import subprocess; sh = subprocess.Popen(['sh'], stdin=-1, stdout=-1, bufsize=0)",
        r"sh.stdin.write(b'cat in.txt\n'); sh.stdout.read(3)",
    ),
    "server": (
        """
        import re, subprocess, sys, urllib.request
        argv = [sys.executable, '-um', 'http.server', '-b', '127.0.0.1', '0']
        server = subprocess.Popen(argv, stdout=-1, stderr=subprocess.DEVNULL, text=True)
        url = re.search(r'http://[^)]*', server.stdout.readline())[0]
        """,
        "urllib.request.urlopen(url + 'in.txt').read()",
    ),
}


@pytest.mark.parametrize("service", SERVICES)
def test_a_service_works_for_the_cell_that_asks(workspace, kernel, service):
    start, ask = SERVICES[service]
    starter = run(kernel, start)
    for _ in range(2):
        sees(kernel, ask, read=["in.txt"])
    assert files(now(workspace, starter)) == ([], [], "complete")


@pytest.mark.parametrize("ending", ["shutdown", "kill"])
def test_a_job_that_outlives_tracing_says_so(workspace, kernel, ending):
    code = f"""
        import subprocess
        subprocess.Popen({"echo > done; " + JOB!r}, shell=True, start_new_session=True)
        open('done').read()
    """
    starter = sees(kernel, code)
    getattr(kernel, ending)()
    workspace.execute("sh", "-c", "echo > go; cat done")
    assert files(now(workspace, starter))[2].endswith("went on after tracing had ended")


def test_under_cellgate_run_it_is_followed_to_its_end(workspace, kernel):
    code = f"""
        import subprocess
        job = ['cellgate', 'run', '--', 'sh', '-c', {"echo > done; " + JOB!r}]
        subprocess.Popen(job, start_new_session=True)
        open('done').read()
    """
    starter = sees(kernel, code, evidence="partial")
    kernel.shutdown()
    workspace.execute("sh", "-c", "echo > go; cat done")
    assert files(when_complete(workspace, starter)) == (["in.txt"], ["out.txt"], "complete")
    assert len(workspace.json("log")) == 1


@pytest.mark.parametrize("ends", ["with the cell", "later"])
@pytest.mark.parametrize("write", [">> out.txt", "> out.txt", "> new && mv new out.txt"])
@pytest.mark.parametrize("old", ["old", None])
def test_jobs_that_overlap_on_a_file_are_undone_to_before_both(workspace, kernel, old, write, ends):
    """The job that wrote first is the last to report."""
    if old:
        workspace.write("out.txt", old)
    workspace.write("inner.sh", f"echo second {write}")
    workspace.write("outer.sh", f"echo first {write}; echo > done; cat go; echo third {write}")
    workspace.write(
        "both.sh",
        "cellgate run -- sh outer.sh & cat done; cellgate run -- sh inner.sh; echo > go; wait",
    )
    if ends == "later":
        workspace.execute("mkfifo", "start", "end")
        job = "['cellgate', 'run', '--', 'sh', '-c', 'echo > end; cat start; sh both.sh']"
        starter = run(kernel, f"import subprocess; subprocess.Popen({job}); open('end').read()")
        workspace.execute("sh", "-c", "echo > start")
    else:
        starter = run(kernel, "!sh both.sh")
    assert "out.txt" in when_complete(workspace, starter)["files_written"]
    workspace.cli("restore", "out.txt")
    assert (
        (workspace / "out.txt").read_text() if (workspace / "out.txt").exists() else None
    ) == old
    workspace.cli("check")
