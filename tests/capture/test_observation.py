"""What is seen, what is not invented, and whose it is."""

import base64
import sqlite3
import tempfile
import time
from pathlib import Path

import pytest

from support import TIMEOUT
from support.filing import run, sees, touched


@pytest.fixture
def here(request, shared_workspace, shared_kernel):
    """The shared kernel in a folder of the test's own, which holds old.txt."""
    name = request.node.name.split("[")[0]
    shared_workspace.write(f"{name}/old.txt", "old")
    imports = "import os, shutil, socket, subprocess, sys, tempfile, threading"
    run(shared_kernel, f"{imports}\nos.chdir({str(shared_workspace / name)!r})")

    def check(code, **lists):
        spelled = {
            kind: [path if path.startswith("/") else f"{name}/{path}" for path in paths]
            for kind, paths in lists.items()
        }
        return sees(shared_kernel, code, **spelled)

    check.run = lambda code: run(shared_kernel, code)
    check.folder = shared_workspace / name
    return check


def query(workspace, sql):
    connection = sqlite3.connect(workspace / ".cellgate/ledger.db")
    try:
        return connection.execute(sql).fetchall()
    finally:
        connection.close()


@pytest.mark.parametrize(
    "code",
    [
        "try: open('absent.txt')\nexcept OSError: pass",
        "try: open('no/folder.txt', 'w')\nexcept OSError: pass",
        "try: open('old.txt', 'x')\nexcept OSError: pass",
        "try: os.rename('old.txt', 'no/folder.txt')\nexcept OSError: pass",
        "try: os.rmdir('old.txt')\nexcept OSError: pass",
        "os.stat('old.txt'), os.listdir('.'), 'old.txt'",
        "open('old.txt', 'r+').close()",
        "open('old.txt', 'a').close()",
        "with open('old.txt', 'r+') as f: f.write('old')",
        "os.rename('old.txt', 'away.txt'); os.rename('away.txt', 'old.txt')",
        "with open('t', 'w') as f: f.write('t')\nopen('t').read(); os.remove('t')",
        "with tempfile.NamedTemporaryFile() as f: f.write(b't'); open(f.name).read()",
        "os.mkfifo('p'); os.close(os.open('p', os.O_RDWR)); os.remove('p')",
        "open('/dev/null', 'w').write('x'), open('/etc/passwd').read(), open(os.__file__).read()",
        "for d in '.git', '.ipynb_checkpoints': os.mkdir(d); open(d + '/f', 'w').close()",
        "open(os.path.expanduser('~/.cache/thing'), 'w').close()",
    ],
)
def test_nothing_is_invented(here, code):
    assert here(code).stderr == ""
    assert (here.folder / "old.txt").stat().st_nlink == 1


def test_w_plus_on_a_new_file_is_no_read(here):
    here("with open('n', 'w+') as f: f.write('x'); f.seek(0); f.read()", written=["n"])


def test_read_write_open_that_reads_is_a_read(here):
    here("open('old.txt', 'r+').read()", read=["old.txt"])


def test_order_chdir_openat_links_and_threads(here):
    for name in "zyxw":
        (here.folder / "sub").mkdir(exist_ok=True)
        (here.folder / "sub" / name).write_text(name)
    (here.folder / "shortcut").symlink_to("sub")
    code = """
        open('shortcut/z').read()
        folder = os.open('sub', os.O_RDONLY)
        os.close(os.open('y', os.O_RDONLY, dir_fd=folder))
        os.chdir('sub'); open('../sub/./x').read(); os.chdir('..')
        thread = threading.Thread(target=lambda: open('sub/w').read())
        thread.start(); thread.join()
        open('b', 'w').close(); open('a', 'w').close()
        os.unlink('z', dir_fd=folder)
    """
    here(code, read=["sub/z", "sub/y", "sub/x", "sub/w"], written=["b", "a"], deleted=["sub/z"])


def test_a_path_that_was_plain_may_come_to_hold_a_link(here):
    code = "os.mkdir('d')\nfor name in 'd/a', 'd/b': open(name, 'w').close()"
    here(code, written=["d/a", "d/b"])
    code = "for name in 'd/a', 'd/b': open(name).read()"
    here(code, read=["d/a", "d/b"])
    (here.folder / "d").rename(here.folder / "e")
    (here.folder / "d").symlink_to("e")
    here(code, read=["e/a", "e/b"])


def test_renames(here):
    here("os.mkdir('d'); os.rename('old.txt', 'd/new')", written=["d/new"], deleted=["old.txt"])
    here("os.rename('d', 'e')", written=["e/new"], deleted=["d/new"])


@pytest.mark.parametrize(
    "code",
    [
        "subprocess.run(['/bin/cat', 'old.txt'], env={})",
        "subprocess.run(['env', '-i', '/bin/sh', '-c', 'env -i /bin/cat old.txt'])",
        "os.waitpid(os.posix_spawn('/bin/cat', ['cat', 'old.txt'], {}), 0)",
        "kept = dict(os.environ); os.environ.clear()\n"
        """os.system("/bin/cat 'old.txt'"); os.environ.update(kept)""",
    ],
)
def test_children_with_an_emptied_environment(here, code):
    result = here(code, read=["old.txt"])
    assert "old" in result.stdout and result.record["started_process"]


def test_a_child_sees_the_environment_it_was_given(here):
    assert here("subprocess.run(['/usr/bin/env'], env={'A': 'b'});").stdout == "A=b\n"


def test_handles_count_for_the_cell_that_uses_them(here):
    opening = "out, source = open('log', 'w'), open('old.txt', 'rb', buffering=0)"
    here(opening, read=["old.txt"], written=["log"])
    here("pass")
    here("out.write('x'); out.flush()", written=["log"])
    here("source.read(1)", read=["old.txt"])
    here("subprocess.run(['sh', '-c', 'echo y'], stdout=out)", written=["log"])
    here("out.close(); source.close()")


def test_a_handle_of_a_removed_file_names_nothing(here):
    here("source = open('old.txt', 'rb', buffering=0)", read=["old.txt"])
    here("os.link('old.txt', 'twin'); os.remove('old.txt')", written=["twin"], deleted=["old.txt"])
    here("source.read(1); source.close()")
    here("open('real (deleted)', 'w').close()", written=["real (deleted)"])


def test_threads_that_share_a_handle_all_wait_for_the_old_bytes(here, shared_workspace):
    old = bytes(8 << 20)
    (here.folder / "old.txt").write_bytes(old)
    code = f"""
        fd, gate = os.open('old.txt', os.O_WRONLY), threading.Barrier(4)
        def write(back):
            gate.wait()
            os.pwrite(fd, b'x', {len(old)} - back)
        threads = [threading.Thread(target=write, args=[back]) for back in (1, 2, 3, 4)]
        for step in threading.Thread.start, threading.Thread.join: list(map(step, threads))
        os.close(fd)
    """
    assert here(code, written=["old.txt"]).stderr == ""
    shared_workspace.cli("restore", here.folder / "old.txt")
    assert (here.folder / "old.txt").read_bytes() == old


@pytest.mark.parametrize(
    "command",
    [
        "echo x >> old.txt",
        "/bin/ls absent 2>> old.txt",
        "echo x | tee -a old.txt",
        "date 1<> old.txt",
    ],
)
def test_appending_programs(here, shared_workspace, command):
    here(f"subprocess.run(['bash', '-c', {command!r}])", written=["old.txt"])
    shared_workspace.cli("restore", here.folder / "old.txt")
    assert (here.folder / "old.txt").read_text() == "old"


def test_a_mapping_counts_for_the_cell_that_writes_it(here):
    code = "import mmap\nwith open('old.txt', 'r+b') as f: view = mmap.mmap(f.fileno(), 0)"
    here(code, read=["old.txt"])
    for byte in (65, 66):
        here(f"view[0] = {byte}", written=["old.txt"])
        here("pass")
    here("view.close()")


def test_a_mapping_that_moves_no_time(workspace):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        kernel = workspace.start(cwd=in_memory)
        sees(kernel, "with open('m', 'w') as f: f.write('old')", written=["m"])
        code = "import mmap; f = open('m', 'r+b'); view = mmap.mmap(f.fileno(), 0); view[0] += 1"
        sees(kernel, code, read=["m"], written=["m"])
        sees(kernel, "view[0] += 1", written=["m"])
        sees(kernel, "pass")
        workspace.cli("restore", "m", cwd=in_memory)
        assert Path(in_memory, "m").read_text() == "pld"
        kernel.shutdown()


def test_a_virtual_environment_in_the_workspace(here):
    import_venv = "import venv; venv.create('env', symlinks=True)"
    assert [p for p in touched(here.run(import_venv))[1] if "env/bin" in p or "env/lib/" in p] == []
    here("subprocess.run(['env/bin/python', '-c', 'import json'], check=True)")


def test_own_modules_count_even_from_bytecode(here):
    (here.folder / "helpers.py").write_text("x = 1\n")
    code = "subprocess.run([sys.executable, '-c', 'import helpers'], check=True)"
    here(code, read=["helpers.py"])
    assert list(here.folder.glob("__pycache__/helpers.*.pyc"))
    here(code, read=["helpers.py"])


def test_data_outside_is_listed_and_only_fingerprinted(here, shared_workspace):
    path = str(shared_workspace.outside / "data.csv")
    here(f"open({path!r}, 'w').write('secret')", written=[path])
    here(f"open({path!r}).read()", read=[path])
    (version,) = shared_workspace.json("versions", path)
    assert (version["size"], version["stored"], version["sha256"]) == (6, False, None)
    assert "outside the workspace" in shared_workspace.cli("versions", path).stdout
    assert "outside the workspace" in shared_workspace.cli("restore", path, status=1).stderr


def test_processes_and_sockets(here):
    def effects(code):
        record = here(code).record
        return record["started_process"], record["sent_on_socket"]

    listen = "server = socket.create_server(('127.0.0.1', 0))"
    assert effects(f"{listen}\nclient = socket.create_connection(server.getsockname())") == (0, 0)
    assert effects("client.send(b'x')") == (False, True)
    assert effects("os.write(client.fileno(), b'x')") == (False, True)
    assert effects("a, b = socket.socketpair(); a.send(b'x')") == (False, False)
    assert effects("os.system('true')") == (True, False)
    assert effects("client.close(); server.close()") == (False, False)


def test_edges_join_inputs_to_outputs(here, shared_workspace):
    code = "text = open('old.txt').read()\nfor n in 'old.txt', 'copy': open(n, 'w').write(text * 2)"
    cell = here(code, read=["old.txt"], written=["old.txt", "copy"]).record["cell_id"]
    old, new = (v["version"] for v in shared_workspace.json("versions", here.folder / "old.txt"))
    (copy,) = (v["version"] for v in shared_workspace.json("versions", here.folder / "copy"))
    sql = f"SELECT input, output FROM edges JOIN cells ON id = cell WHERE cell_id = '{cell}'"
    assert sorted(query(shared_workspace, sql)) == [(old, new), (old, copy)]


def test_reading_back_is_listed_but_is_no_input(here, shared_workspace):
    code = "with open('mine', 'w') as f: f.write('x')\nopen('mine').read()"
    cell = here(code, read=["mine"], written=["mine"]).record["cell_id"]
    sql = f"SELECT * FROM capture_inputs JOIN cells ON id = cell WHERE cell_id = '{cell}'"
    assert query(shared_workspace, sql) == []
    logged = next(line for line in shared_workspace.json("log") if line["cell_id"] == cell)
    assert logged["files_read"] == logged["files_written"] != []


def test_figures_are_stored_files(here, shared_workspace):
    png, svg = b"\x89PNG" + bytes(range(256)), '<svg a="é">\n</svg>'
    code = f"""
        from IPython.display import display
        display({{'image/png': {base64.b64encode(png).decode()!r}}}, raw=True)
        display({{'image/png': {base64.encodebytes(png * 2).decode()!r}}}, raw=True)
        display({{'image/svg+xml': {svg!r}}}, raw=True)
        display({{'text/plain': '"image/png": "AAAA"'}}, raw=True)
    """
    record = here(code).record
    figures = [shared_workspace / path for path in record["figures"]]
    assert [path.read_bytes() for path in figures] == [png, png * 2, svg.encode()]
    shared_workspace.cli("forget", record["cell_id"])
    assert not any(path.exists() for path in figures)


def test_two_kernels_and_the_editor_are_not_credited_to_each_other(workspace):
    one, other = workspace.start(), workspace.start()
    workspace.write("shared.log", "")
    code = "log = open('shared.log', 'a'); open('one', 'w').close(); input()"
    waiting = one.submit(code, allow_stdin=True)
    prompt = one.wait_for("input_request", waiting)
    code = "open('other', 'w').close()\nwith open('shared.log', 'a') as f: f.write('x')"
    sees(other, code, written=["other", "shared.log"])
    workspace.write("notebook.ipynb", "{}")
    one.answer(prompt, "")
    assert touched(one.finish(waiting)) == ([], ["one"], [])
    sees(other, "with open('shared.log', 'a') as f: f.write('x')", written=["shared.log"])
    sees(one, "pass")


def test_a_file_that_another_kernel_then_overwrote_is_in_doubt(workspace):
    one, other = workspace.start(), workspace.start()
    waiting = one.submit("open('out', 'w').close(); input()", allow_stdin=True)
    prompt = one.wait_for("input_request", waiting)
    sees(other, "with open('out', 'w') as f: f.write('other')", written=["out"])
    one.answer(prompt, "")
    assert "another kernel" in one.finish(waiting).record["evidence_reason"]


def test_what_was_read_stays_the_input_when_the_editor_changes_it(workspace, kernel):
    workspace.write("notes", "read")
    workspace.write("other", "removing this waits for the gateway, which then has seen the read")
    code = "import os; open('notes').read(); os.remove('other'); input()"
    waiting = kernel.submit(code + "; open('notes', 'w').close()", allow_stdin=True)
    prompt = kernel.wait_for("input_request", waiting)
    workspace.write("notes", "edited")
    kernel.answer(prompt, "")
    assert kernel.finish(waiting).record["evidence"] == "partial"
    sql = "SELECT size FROM capture_inputs JOIN versions ON id = version"
    assert query(workspace, sql) == [(len("read"),)]
    workspace.cli("restore", "notes")
    assert (workspace / "notes").read_text() == "edited"


def test_start_up_is_nothing_and_between_cells_is_background(workspace, kernel):
    workspace.execute("mkfifo", "go")
    code = """
        import threading
        def later():
            open('go').read()
            with open('late.txt', 'w') as f: f.write('late')
        threading.Thread(target=later).start()
    """
    sees(kernel, code)
    assert query(workspace, "SELECT * FROM captures") == []
    (workspace / "go").write_text("")
    deadline = time.monotonic() + TIMEOUT
    while not query(workspace, "SELECT * FROM captures") and time.monotonic() < deadline:
        time.sleep(0.05)
    (version,) = workspace.json("versions", "late.txt")
    assert (version["made_by"], version["cell_id"], version["size"]) == ("background", None, 4)
    sees(kernel, "pass")


def test_a_killed_cell_is_captured(workspace, kernel):
    workspace.write("in.txt", "in")
    code = "import os\nf = open('out', 'w'); f.write(open('in.txt').read()); os.system('true')\n"
    result = kernel.run(code + "os.kill(os.getpid(), 9)")
    assert result.state == "worker_died"
    assert touched(result) == (["in.txt"], ["out"], [])
    assert result.record["evidence"] == "complete" and result.record["started_process"]
    assert not sees(kernel, "pass").record["started_process"]


def test_ignore(workspace):
    kernel = workspace.start(ignore="*.tmp,scratch/,data/raw")
    code = """
        import os
        for path in 'a.tmp', 'x/scratch/b', 'data/raw/c', 'x/data/raw/d', 'scratch':
            os.makedirs(os.path.dirname(path) or '.', exist_ok=True)
            open(path, 'w').close()
    """
    sees(kernel, code, written=["x/data/raw/d", "scratch"])


def test_trace_off(workspace):
    code = "import os; open('a', 'w').close(); print(os.environ.get('_CELLGATE_TRACE'))"
    result = sees(workspace.start(trace=False), code, evidence="none")
    assert (result.stdout, result.stderr) == ("None\n", "")


def test_announce_files(workspace):
    kernel = workspace.start(announce_files=True)
    assert run(kernel, "x = 1").displays == []
    result = run(kernel, "with open('a\\nb.txt', 'w') as f: f.write('abc')")
    (display,) = result.contents("display_data")
    text = display["data"]["text/plain"]
    assert "1 file written by python" in text and "a\\nb.txt (3 B, new)" in text


@pytest.mark.debian
def test_more_than_100000_files_is_partial(workspace, kernel):
    code = f"""
        import os
        os.chdir({str(workspace.outside)!r})
        os.close(os.open('0', os.O_CREAT))
        for i in range(100_001):
            os.link('0', str(i + 1)); os.remove(str(i + 1))
    """
    record = run(kernel, code).record
    assert record["evidence"] == "partial" and "100,000 files" in record["evidence_reason"]
