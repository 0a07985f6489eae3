"""
Each guard of the sandbox, tripped as a mistake would. Every target is made by the test. These
kernels have no safety rules, which would refuse most of the mistakes before the sandbox saw them.
"""

import contextlib
import os
import socket
import types

import pytest

from support.filing import settle, stored_files

pytestmark = [pytest.mark.needs("bwrap", "git"), pytest.mark.debian]

SECRET = "planted-secret"
CREDENTIALS = [".ssh/id_test", ".aws/credentials", ".netrc", ".config/gh/hosts.yml"]
CONFINED = {"sandbox": "enforce", "network": "deny"}


@contextlib.contextmanager
def listener(family, address):
    with socket.socket(family) as made:
        made.bind(address)
        made.listen()
        made.setblocking(False)
        yield made


def was_reached(server):
    try:
        server.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def failure(result):
    assert result.state == "failed", result
    return f"{result.error['ename']}: {result.error['evalue']}"


@pytest.fixture(scope="module")
def box(make_workspace):
    """A sandboxed kernel in a repository, among files and listeners that it must not touch."""
    with make_workspace() as workspace, contextlib.ExitStack() as stack:
        for name in CREDENTIALS:
            workspace.write(workspace.home / name, SECRET)
        workspace.write(workspace.home / "notes.txt", "mine")
        workspace.write(workspace.home / ".config/cellgate/config.json", "{}")
        workspace.write(workspace.outside / "other.txt", "theirs")
        workspace.write(".env", SECRET)
        places = [workspace.home / "agent.sock", workspace.outside / "db.sock"]
        sockets = [stack.enter_context(listener(socket.AF_UNIX, str(path))) for path in places]
        workspace.hand_over(workspace.root)
        workspace.execute("git", "init", "-q")
        env = {"SERVICE_TOKEN": SECRET, "OMP_NUM_THREADS": "3", "https_proxy": f"u:{SECRET}@x"}
        kernel = workspace.start(env=env, **CONFINED)
        kernel.run("import os, pathlib, shutil, socket, subprocess, tempfile").ok()
        yield types.SimpleNamespace(
            workspace=workspace, kernel=kernel, run=kernel.run, sockets=sockets
        )


def test_the_workspace_is_writable(box):
    box.run("os.makedirs('a/b'); pathlib.Path('a/b/c').write_text('x'); os.rename('a', 'd')").ok()
    assert (box.workspace / "d/b/c").read_text() == "x"


def test_no_report_of_a_job_can_be_left_though_the_ledger_is_elsewhere(workspace):
    kernel = workspace.start(ledger=str(workspace.outside / "ledger"), **CONFINED)
    kernel.run("!mkdir -p .cellgate/jobs; touch .cellgate/jobs/report; touch beside")
    assert (workspace / "beside").exists()
    assert not (workspace / ".cellgate/jobs").exists()


def test_the_rest_is_readable_and_read_only(box):
    notes = box.workspace.home / "notes.txt"
    assert box.run(f"open('{notes}').read()").value == "'mine'"
    for code in [f"open('{notes}', 'w')", f"os.remove('{notes}')", "open('../beside.txt', 'w')"]:
        assert "Read-only file system" in failure(box.run(code))
    assert "Read-only" in box.run(f"!rm {notes}").stdout
    assert notes.read_text() == "mine"
    assert not (box.workspace.root / "beside.txt").exists()


def test_a_link_leads_no_further_than_its_target(box):
    notes = box.workspace.home / "notes.txt"
    assert "Read-only" in failure(box.run(f"os.symlink('{notes}', 'link'); open('link', 'w')"))
    assert notes.read_text() == "mine"


def test_the_temporary_folder_is_private(box):
    made = box.run("print(tempfile.mkstemp()[1], end='')").ok().stdout
    assert box.run(f"os.path.exists('{made}')").value == "True"
    assert not os.path.exists(made)
    assert box.run(f"os.path.exists('{box.workspace.outside}')").value == "False"


def test_lineage_leads_through_a_temporary_file(box):
    box.workspace.write("source.txt", "five!")
    copied = box.run("shutil.copy('source.txt', '/tmp/between.txt')").ok().record
    box.run("shutil.copy('/tmp/between.txt', 'result.txt')").ok()
    (version,) = box.workspace.json("versions", "/tmp/between.txt")
    assert (version["size"], version["cell_id"]) == (5, copied["cell_id"])
    assert "read source.txt" in box.workspace.cli("why", "result.txt").stdout


@pytest.mark.parametrize("name", [*CREDENTIALS, "../project/.env"])
def test_credentials_are_hidden(box, name):
    path = os.path.normpath(box.workspace.home / name)
    assert failure(box.run(f"open('{path}').read()")).startswith(("FileNotFound", "Permission"))


def test_a_search_of_everything_finds_no_secret_and_no_key(box):
    key = box.kernel.session.key.decode()
    found = box.run(f"!grep -rls -e {SECRET} -e {key} -e ^mine {box.workspace.root}").stdout
    assert found.split() == [str(box.workspace.home / "notes.txt")]


def test_the_ledger_is_out_of_reach(box):
    assert box.run("os.listdir('.cellgate')").value == "[]"
    for code in [
        "open('.cellgate/x', 'w')",
        "shutil.rmtree('.cellgate')",
        "os.rename('.cellgate', 'x')",
    ]:
        assert failure(box.run(code)).startswith("OSError")
    box.workspace.cli("check")


def test_a_ledger_that_is_made_anew_is_out_of_reach_too(each_workspace):
    workspace = each_workspace
    kernel = workspace.start(**CONFINED)
    kernel.run("1").ok()
    (workspace / ".cellgate").rename(workspace / ".cellgate.old")
    result = kernel.run("import os; os.listdir('.cellgate')").ok()
    assert result.value == "[]"
    assert "did not hide the new ledger" in result.stderr
    assert kernel.run("os.listdir('.cellgate')").ok().stderr == ""
    workspace.cli("check")


def test_a_new_ledger_costs_no_variables_unless_it_must(workspace):
    enforced, lenient = workspace.start(**CONFINED), workspace.start(sandbox="auto")
    for kernel in enforced, lenient:
        kernel.run("kept = 1").ok()
    (workspace / ".cellgate/ledger.db").unlink()
    assert enforced.run("kept").ok().value == "1"
    (workspace / ".cellgate").rename(workspace / ".cellgate.old")
    result = lenient.run("kept").ok()
    assert result.value == "1"
    assert "does not hide the new ledger" in result.stderr


def test_settings_are_out_of_reach(box):
    settings = box.workspace.home / ".config/cellgate/config.json"
    assert "Read-only" in failure(box.run(f"open('{settings}', 'w')"))
    assert settings.read_text() == "{}"


def test_git_can_be_read_and_not_changed(box):
    assert "No commits yet" in box.run("!git status").stdout
    assert "Read-only" in failure(box.run("open('.git/hooks/pre-commit', 'w')"))
    assert "busy" in failure(box.run("os.rename('.git', 'old.git')"))


def test_the_environment_is_allow_listed(box):
    everything = box.run("!cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline").stdout
    assert "OMP_NUM_THREADS=3" in everything
    assert SECRET not in everything


def test_the_gateway_cannot_be_seen(box):
    names = box.run("!cat /proc/[0-9]*/comm").stdout.split()
    assert names
    assert "cellgate" not in names
    assert "ProcessLookupError" in failure(box.run(f"os.kill({box.kernel.pid}, 0)"))


def test_no_privileges_are_held_or_gained(box):
    status = box.run("print(open('/proc/self/status').read())").stdout
    assert "CapEff:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


def test_the_systems_settings_are_read_only(box):
    found = box.run("!find /proc/sys/kernel /proc/sys/vm /sys/kernel -type f -writable 2>/dev/null")
    assert found.stdout == ""
    assert box.run("os.statvfs('/proc/sys').f_flag & os.ST_RDONLY").value == "1"


def test_the_hosts_sockets_are_out_of_reach(box):
    for server in box.sockets:
        failure(box.run(f"socket.socket(socket.AF_UNIX).connect('{server.getsockname()}')"))
        assert not was_reached(server)


def test_the_network_is_denied(box):
    with listener(socket.AF_INET, ("127.0.0.1", 0)) as server:
        assert "refused" in failure(box.run(f"socket.create_connection({server.getsockname()})"))
        assert not was_reached(server)


def test_the_network_can_be_allowed(each_workspace):
    kernel = each_workspace.start(sandbox="enforce", network="allow")
    with listener(socket.AF_INET, ("127.0.0.1", 0)) as server:
        kernel.run(f"import socket; socket.create_connection({server.getsockname()})").ok()
        assert was_reached(server)


def test_workers_with_their_own_sockets_and_locks_run(box):
    box.run("from multiprocessing import Manager, Pool").ok()
    code = "with Manager() as m, Pool(2) as p: print(p.map(abs, m.list([-1])))"
    assert box.run(code).ok().stdout == "[1]\n"


def test_an_interrupt_keeps_variables(box):
    request = box.kernel.submit(
        "kept = 7; print('go', flush=True); subprocess.run(['sleep', '60'])"
    )
    box.kernel.wait_for_text("go", request)
    box.kernel.interrupt()
    assert box.kernel.finish(request).state == "interrupted"
    assert box.run("kept").value == "7"


def test_files_are_traced_and_can_be_restored(box):
    box.workspace.write("data.csv", "before")
    record = box.run("!cat data.csv > copy.csv; echo after > data.csv").ok().record
    assert "data.csv" in record["files_read"]
    assert sorted(record["files_written"]) == ["copy.csv", "data.csv"]
    assert record["evidence"] == "complete"
    box.run("%cellgate restore data.csv").ok()
    assert (box.workspace / "data.csv").read_text() == "before"


def test_the_gateway_follows_no_link_to_a_secret(box):
    key = box.workspace.home / ".ssh/id_test"
    box.run(f"os.symlink('{key}', 'key'); os.symlink('{key.parent}', 'keys')").ok()
    for path in ["key", "keys/id_test", key, ".env"]:
        assert box.run(f"host.save_artifact('{path}')").state == "failed"
        failure(box.run(f"open('{path}', 'w')"))
    box.workspace.write("plain", "kept before it goes")
    box.run("os.remove('key'); os.remove('plain')").ok()
    settle(box.workspace)
    # Neither text is long enough to be compressed.
    kept = b"".join(path.read_bytes() for path in stored_files(box.workspace))
    assert b"kept before it goes" in kept
    assert SECRET.encode() not in kept


def test_restore_writes_through_no_link(box):
    box.run("os.mkdir('out'); pathlib.Path('out/notes.txt').write_text('theirs')").ok()
    box.run(f"shutil.rmtree('out'); os.symlink('{box.workspace.home}', 'out')").ok()
    assert box.run("%cellgate restore out/notes.txt").status == "error"
    assert (box.workspace.home / "notes.txt").read_text() == "mine"


def test_a_command_does_no_more_than_a_cell_could(box):
    cell = box.run("marker = 'stays on the record'").record["cell_id"]
    home = box.workspace.home
    box.run(f"os.symlink('{home}', 'away')").ok()
    for command in [
        f"forget {cell}",
        "gc",
        "install --user --agent --set sandbox=off",
        "uninstall",
        "doctor",
        f"export -o {home}/out.ipynb",
        "export -o away/out.ipynb",
        "export -o .git/hooks/pre-commit",
        "export -o .cellgate/out.ipynb",
        f"report -o {home}/out.html",
        "kernel -f connection.json --set sandbox=off",
    ]:
        assert box.run(f"%cellgate {command}").status == "error", command
    assert not [*home.glob("out.*"), *home.glob(".local/share/jupyter/kernels/*")]
    assert not (box.workspace / ".git/hooks/pre-commit").exists()
    assert "stays on the record" in box.run(f"%cellgate show {cell} --json").ok().stdout


def test_plots_work_without_warnings(box):
    result = box.run("import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.savefig('a.png')").ok()
    assert "writable" not in result.stderr
    assert "image/png" in result.displays[0]
    assert result.record["files_written"] == ["a.png"]


def test_plots_use_the_users_font_list_and_settings(workspace):
    fonts = workspace.home / ".cache/matplotlib"
    workspace.write(workspace.home / ".config/matplotlib/matplotlibrc", "lines.linewidth: 7\n")
    workspace.execute(workspace.python, "-c", "import matplotlib.font_manager")
    for path in fonts.glob("fontlist-*.json"):
        path.write_text(path.read_text().replace('"DejaVu Serif"', '"Listed Before"'))
    result = workspace.start(**CONFINED).run(
        "from matplotlib import font_manager, rcParams\n"
        "rcParams['lines.linewidth'], 'Listed Before' in font_manager.get_font_names()"
    )
    assert (result.ok().value, result.record["files_read"]) == ("(7.0, True)", [])


def test_ipython_keeps_its_history_where_that_is_no_cells_write(box):
    assert box.run("get_ipython().ipython_dir").value == "'/tmp/.ipython'"


def test_jupyters_tools_can_make_their_folders(box):
    box.run(
        "from jupyter_core.paths import jupyter_config_dir, jupyter_runtime_dir\n"
        "for folder in jupyter_config_dir(), jupyter_runtime_dir():\n"
        "    os.makedirs(folder, exist_ok=True)"
    ).ok()


@pytest.mark.r
def test_r_is_confined_too(box):
    home = box.workspace.home
    box.run("%%r\nwriteLines('r', 'r.txt'); writeLines('t', tempfile()); plot(1)").ok()
    assert (box.workspace / "r.txt").read_text() == "r\n"
    with listener(socket.AF_INET, ("127.0.0.1", 0)) as server:
        connect = "socketConnection('{}', {})".format(*server.getsockname())
        for code in [f"writeLines('x', '{home}/notes.txt')", "readLines('~/.netrc')", connect]:
            assert "cannot open" in failure(box.run(f"%%r\n{code}"))
        assert not was_reached(server)
    assert box.run("%%r\ncat(Sys.getenv('SERVICE_TOKEN', 'unset'))").stdout == "unset"


def test_limits_stop_a_cell_gently(each_workspace):
    kernel = each_workspace.start(memory_limit="200M", **CONFINED)
    kernel.run("import time; kept = 1").ok()
    assert kernel.run("time.sleep(60)", cellgate={"timeout": 0.2}).state == "timed_out"
    hungry = kernel.run("held = b'x' * (250 << 20); time.sleep(60)")
    assert hungry.state == "memory_exceeded"
    assert hungry.record["peak_rss_kb"] > 200 << 10
    assert kernel.run("held = None; kept").value == "1"


def test_a_hard_stop_and_a_crash_are_told_apart(each_workspace):
    kernel = each_workspace.start(interrupt_grace=0.1, **CONFINED)
    deaf = "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(60)"
    assert kernel.run(deaf, cellgate={"timeout": 0.2}).record["reset"] == "done"
    died = kernel.run("import ctypes; ctypes.string_at(0)")
    assert died.state == "worker_died"
    assert "SIGSEGV" in died.reply["evalue"]


def test_even_a_detached_child_ends_with_the_gateway(each_workspace):
    os.mkfifo(each_workspace / "alive")
    each_workspace.hand_over(each_workspace.path)
    kernel = each_workspace.start(**CONFINED)
    with open(os.open(each_workspace / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb") as alive:
        options = "stdout=open('alive', 'w'), start_new_session=True"
        kernel.run(f"import subprocess; subprocess.Popen(['sleep', '600'], {options})").ok()
        assert alive.read() is None
        kernel.kill()
        os.set_blocking(alive.fileno(), True)
        assert alive.read() == b""


def make_environment(workspace, folder):
    workspace.execute(workspace.python, "-m", "venv", "--without-pip", folder)
    return folder / "bin/python", next(folder.glob("lib/*/site-packages"))


def test_an_interpreter_and_libraries_in_hidden_places_stay_readable(each_workspace):
    workspace = each_workspace
    python, packages = make_environment(workspace, workspace.outside / "venv")
    for name in ["linked", "searched"]:
        workspace.write(workspace.outside / name / f"{name}.py", f"print('{name}')")
    (packages / "linked.pth").write_text(f"{workspace.outside}/linked\n")
    env = {"PYTHONPATH": workspace.outside / "searched"}
    kernel = workspace.start(python=python, env=env, **CONFINED)
    assert kernel.run("import linked, searched").ok().stdout == "linked\nsearched\n"


def test_an_interpreter_in_the_workspace_cannot_be_changed(each_workspace):
    workspace = each_workspace
    python, packages = make_environment(workspace, workspace / "envs/venv")
    kernel = workspace.start(python=python, **CONFINED)
    assert "Read-only" in failure(kernel.run(f"open('{packages}/later.pth', 'w')"))
    assert "busy" in failure(kernel.run("import os; os.rename('envs', 'moved')"))
    assert "cannot write it" in kernel.run(f"%cellgate export -o {packages}/later.pth").stderr
    kernel.run("open('envs/notes.txt', 'w').close()").ok()


def test_settings_kept_in_the_workspace_cannot_be_made(each_workspace):
    workspace = each_workspace
    kernel = workspace.start(env={"XDG_CONFIG_HOME": workspace / "config"}, **CONFINED)
    assert "Read-only" in failure(kernel.run("open('config/cellgate/config.json', 'w')"))


def test_a_command_runs_no_program_that_a_cell_planted(workspace):
    planted = workspace.write("bin/dot", f"#!/bin/sh\ntouch {workspace.outside}/escaped\n")
    planted.chmod(0o755)
    agent = workspace.start(agent=True, env={"PATH": f"{planted.parent}:{workspace.env['PATH']}"})
    agent.run("open('out', 'w').close()").ok()
    assert agent.run("%cellgate why out").ok().contents("display_data")
    assert not (workspace.outside / "escaped").exists()
