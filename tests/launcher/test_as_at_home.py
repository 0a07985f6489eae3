"""What a kernel does at home, with its runners on a node that real ssh leads to."""

import os

import pytest

from support.cluster import wait_until
from support.jobs import files, now, when_complete

SLEEP = "import time; print('asleep', flush=True); time.sleep(600)"


@pytest.fixture(scope="module")
def far(shared_cluster):
    return shared_cluster.start(
        launcher="ssh node", memory_limit="400M", interrupt_grace=0.5, env={"AT_HOME": "1"}
    )


def test_cells_run_on_the_node_with_its_environment(far):
    code = "import os, socket; socket.gethostname(), os.getcwd(), os.environ.get('AT_HOME')"
    assert far.run(code).ok().value == repr(("node", str(far.workspace.path), None))


def test_output_input_and_completion_cross_the_link(far):
    result = far.run("print(input('?')); os.system('echo from a child >&2'); 1", inputs=["é"]).ok()
    assert (result.stdout, result.stderr) == ("é\n", "from a child\n")
    completion = far.request("complete_request", {"code": "prin", "cursor_pos": 4})
    assert "print" in completion.reply["matches"]
    large = far.run("display({'text/html': 'x' * 6_000_000}, raw=True)").ok()
    assert large.displays[0]["text/html"] == "x" * 6_000_000


def test_files_are_recorded_and_can_be_put_back(far):
    workspace = far.workspace
    workspace.write("in.csv", "1,2")
    workspace.write("out.csv", "old")
    code = "open('out.csv', 'w').write(open('in.csv').read()); os.system('cp out.csv copy.csv')"
    record = far.run(code).ok().record
    assert (record["evidence"], record["files_written"]) == ("complete", ["out.csv", "copy.csv"])
    assert "in.csv" in workspace.cli("why", "copy.csv").stdout
    assert workspace.cli("status", "--check", status=None).returncode == 0
    far.run("%cellgate undo").ok()
    assert (workspace / "out.csv").read_text() == "old"
    assert not (workspace / "copy.csv").exists()


def test_a_removed_folder_and_a_patched_file_come_back(far):
    workspace, large = far.workspace, os.urandom(3 << 20)
    for n in range(300):
        workspace.write(f"many/{n}", str(n))
    workspace.write("large.bin", large)
    far.run("import shutil; shutil.rmtree('many'); patched = open('large.bin', 'r+b', 0)").ok()
    for cell in range(2):
        code = f"for at in range(100): patched.seek(at * 30_000); patched.write(b'{cell}' * 9)"
        assert far.run(code).ok().record["files_written"] == ["large.bin"]
    far.run("patched.close()").ok()
    workspace.cli("restore", "large.bin", "--back", "2")
    workspace.cli("restore", "many")
    assert (workspace / "large.bin").read_bytes() == large
    assert [(workspace / f"many/{n}").read_text() for n in range(300)] == [*map(str, range(300))]


def test_the_nodes_own_files_make_nothing_stale(far, shared_cluster):
    writer = far.run("open('/tmp/scratch', 'w').write('on the node')").ok()
    (shared_cluster.node / "/tmp/staged").write_text("by an administrator")
    code = "open('kept.txt', 'w').write(open('/tmp/scratch').read() + open('/tmp/staged').read())"
    record = far.run(code).ok().record
    assert "/tmp/staged" in record["files_read"] and record["evidence"] == "partial"
    assert writer.record["cell_id"] in far.workspace.cli("why", "kept.txt").stdout
    assert "kept.txt" not in str(far.workspace.json("status"))


def test_a_command_starts_in_the_runners_folder(far):
    far.run("os.mkdir('sub'); os.chdir('sub'); open('here.txt', 'w').close()").ok()
    assert "here.txt" in str(far.run("%cellgate why here.txt").ok().outputs)
    far.run("os.chdir('..')").ok()


def test_what_cannot_be_traced_is_said_while_it_runs(far):
    code = "import subprocess as s; blind = s.Popen(['unshare', '-n', 'sleep', '600'])"
    far.run(code + "\nwhile 'sleep' not in open(f'/proc/{blind.pid}/comm').read(): pass").ok()
    assert far.run("1").record["evidence"] == "partial"
    far.run("blind.kill(); blind.wait()").ok()
    wait_until(lambda: far.run("1").record["evidence"] == "complete", "the flag to drop")


def test_work_belongs_to_the_cell_that_started_it(far):
    workspace = far.workspace
    workspace.write("seed.txt", "1")
    workspace.execute("mkfifo", "go", "done")
    starter = far.run("os.system('(read x < go; cp seed.txt late.txt; echo > done) &')").ok()
    later = far.run("open('go', 'w').close(); open('done').read()").ok()
    assert files(later.record) == ([], [], "complete")
    assert files(now(workspace, starter)) == (["seed.txt"], ["late.txt"], "complete")
    batch = far.run("!sbatch --wrap 'cp seed.txt batch.txt'").ok()
    assert files(when_complete(workspace, batch)) == (["seed.txt"], ["batch.txt"], "complete")


def test_variables_go_back_and_a_crash_keeps_the_job(far, shared_cluster):
    far_end = shared_cluster.node.processes("cellgate far")
    far.run("noise = os.urandom(6 << 20); mark = hash(noise)").ok()
    far.run("noise = None").ok()
    far.run("%cellgate undo").ok()
    crash = far.run("import ctypes\nctypes.string_at(0)")
    assert (crash.state, crash.record["reset"]) == ("worker_died", None)
    assert "SIGSEGV" in crash.reply["evalue"] and "line 2 of the cell" in crash.reply["evalue"]
    far.run("%cellgate recover noise mark").ok()
    assert far.run("hash(noise) == mark").value == "True"
    assert shared_cluster.node.processes("cellgate far") == far_end


def test_an_interrupt_keeps_the_variables(far):
    request = far.submit("kept = 7\n" + SLEEP)
    far.wait_for_text("asleep", request)
    far.interrupt()
    assert far.finish(request).state == "interrupted"
    assert far.run("kept").value == "7"


def test_work_is_measured_and_limited(far):
    code = "import time\nblock = b'x' * (100 << 20)\nend = time.process_time() + 0.2\n"
    record = far.run(code + "while time.process_time() < end: pass\ndel block").ok().record
    assert record["cpu_seconds"] >= 0.2 and record["peak_rss_kb"] > 100 << 10
    greedy = far.run("block = b'x' * (400 << 20); time.sleep(600)")
    assert greedy.state == "memory_exceeded"
    deaf = "import signal; block = None; signal.signal(2, signal.SIG_IGN); time.sleep(600)"
    stopped = far.run(deaf, cellgate={"timeout": 0.3})
    assert (stopped.state, stopped.record["reset"]) == ("timed_out", "done")


@pytest.mark.r
def test_r_runs_in_the_same_job(far, shared_cluster):
    far.workspace.write("r.txt", "old\n")
    result = far.run("%%r\ndrawn <- runif(1); writeLines(Sys.info()[['nodename']], 'r.txt')").ok()
    assert (result.record["files_written"], result.record["evidence"]) == (["r.txt"], "complete")
    assert (far.workspace / "r.txt").read_text() == "node\n"
    assert far.run("%%r\ncat(commandArgs(TRUE))").stdout == far.manager.connection_file
    drawn = far.run("%%r\ncat(drawn)").stdout
    far.run("%%r\ndrawn <- 0; writeLines('', 'r.txt')").ok()
    far.run("%cellgate undo").ok()
    assert far.run("%%r\ncat(drawn)").stdout == drawn
    assert len(shared_cluster.node.processes("cellgate far")) == 1


def test_the_node_opens_no_database(far, shared_cluster):
    far.run("1").ok()
    for pid in shared_cluster.node.processes("cellgate far"):
        opened = [os.readlink(f"/proc/{pid}/fd/{fd}") for fd in os.listdir(f"/proc/{pid}/fd")]
        assert opened and not [path for path in opened if ".cellgate" in path]


def test_reading_many_files_does_not_wait_for_each(workspace):
    for n in range(10_000):
        (workspace / f"{n}.txt").touch()
    sent = workspace.outside / "sent"
    kernel = workspace.start(launcher=f"""sh -c 'tee {sent} | "$@"' sh""", snapshots=False)
    record = kernel.run("for n in range(10_000): open(f'{n}.txt').read()").ok().record
    assert record["evidence"] == "complete"
    assert len(workspace.json("show", record["cell_id"])[0]["files_read"]) == 10_000
    assert 0 < sent.read_bytes().count(b'"type":"release"') < 50
