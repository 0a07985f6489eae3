"""No reply waits for bytes that are not about to be lost, and none is lost for that."""

import hashlib
import os
import random

import pytest

from support.filing import eventually, noise, pending, run, settle, store_held, store_size, tree

KB = 1024
MB = KB * KB


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def start(workspace, **settings):
    """A kernel in a workspace that has a store."""
    kernel = workspace.start(**settings)
    run(kernel, "import mmap, os, shutil, sqlite3, subprocess, sys; open('first', 'w').close()")
    return kernel


def assert_restorable(workspace, path, states):
    versions = workspace.json("versions", path)
    assert [v["reason"] or v["sha256"] for v in versions] == [sha256(state) for state in states]
    for version, state in list(zip(versions, states))[:: 1 + len(states) // 4]:
        workspace.cli("restore", path, "--version", version["version"], "--force")
        assert (workspace / path).read_bytes() == state
    workspace.cli("check")


def test_reading_writing_and_renaming_wait_for_no_copy(workspace):
    kernel = start(workspace)
    workspace.write("input", noise(1, 2 * MB))
    for i in range(50):
        workspace.write(f"raw/{i}", str(i))
    with store_held(workspace):
        run(kernel, "shutil.copy('input', 'output'); os.rename('raw', 'moved')")
        run(kernel, "os.rename('moved', 'again')")
        assert pending(workspace) == 152
    settle(workspace)
    assert {v["sha256"] for v in workspace.json("versions", "output")} == {sha256(noise(1, 2 * MB))}
    assert all(version["stored"] for version in workspace.json("versions", "."))


def test_a_version_says_when_an_outside_writer_came_first(workspace):
    kernel = start(workspace)
    path = workspace.write("input", noise(1, 2 * MB))
    workspace.write("small", "kept at once")
    run(kernel, "open('small').close()")
    with store_held(workspace):
        run(kernel, "open('input').close()")
        times = path.stat()
        path.write_bytes(noise(2, 2 * MB))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        workspace.write("small", "edited by hand")
    (version,) = workspace.json("versions", "input")
    assert version["sha256"] is None and "changed before it could be copied" in version["reason"]
    assert workspace.json("versions", "small")[0]["stored"]
    workspace.cli("check")


def test_touching_a_large_file_makes_no_version(workspace):
    kernel = start(workspace)
    run(kernel, "with open('made', 'wb') as f: f.write(os.urandom(2 << 20))")
    settle(workspace)
    os.utime(workspace / "made")
    run(kernel, "shutil.copy('made', 'copy')")
    assert [version["made_by"] for version in workspace.json("versions", "made")] == ["cell"]
    assert len(workspace.json("why", "copy")[0]["cells"]) >= 2
    workspace.cli("check")


@pytest.mark.parametrize("ending", ["shutdown", "kill"])
def test_work_that_a_kernel_leaves_is_finished(workspace, ending):
    kernel = start(workspace)
    workspace.write("input", noise(1, 2 * MB))
    with store_held(workspace):
        run(kernel, "open('input').close()")
        getattr(kernel, ending)()
        assert pending(workspace) == 1
    if ending == "kill":
        run(workspace.start(), "pass")
    settle(workspace)
    (workspace / "input").unlink()
    assert_restorable(workspace, "input", [noise(1, 2 * MB)])


def test_a_long_cell_has_its_inputs_copied_while_it_runs(workspace):
    kernel = start(workspace)
    workspace.write("input", noise(1, 2 * MB))
    waiting = kernel.submit("open('input').close(); input()", allow_stdin=True)
    prompt = kernel.wait_for("input_request", waiting)
    eventually(lambda: store_size(workspace) > 2 * MB)
    with store_held(workspace):
        workspace.write("input", "edited by hand")
    kernel.answer(prompt, "")
    kernel.finish(waiting)
    assert workspace.json("versions", "input")[0]["sha256"] == sha256(noise(1, 2 * MB))


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_every_state_of_a_database_is_kept_for_little(workspace, journal):
    kernel = start(workspace)
    fill = "db.executemany('insert into t values (randomblob(?))', [(990,)] * 12000); db.commit()"
    run(kernel, f"db = sqlite3.connect('d.db'); db.execute('create table t(a)'); {fill}")
    states = [(workspace / "d.db").read_bytes()]
    for i in range(10):
        code = (
            f"db.execute('pragma journal_mode={journal}'); db.execute('insert into t values (1)')"
        )
        code = f"db = sqlite3.connect('d.db'); {code}; db.commit(); db.close()"
        assert "d.db" in run(kernel, code).record["files_written"]
        states.append((workspace / "d.db").read_bytes())
        if i == 6:
            settle(workspace)
    settle(workspace)
    assert store_size(workspace) < 1.2 * len(states[0])
    assert_restorable(workspace, "d.db", states)


EDITS = [
    "with open('f', 'ab') as f: f.write(data)",
    "with open('f', 'r+b') as f: f.seek(0, 2); f.write(data); f.flush(); f.seek(at); f.write(data)",
    "with open('f', 'r+b') as f: os.pwrite(f.fileno(), data, at)",
    "with open('f', 'r+b') as f: [os.pwrite(f.fileno(), data[:9], at // n) for n in range(1, 60)]",
    "with open('f', 'r+b') as f: f.truncate(size - len(data))",
    "with open('f', 'r+b') as f: f.truncate(size + len(data))",
    "with open('f', 'r+b') as f, mmap.mmap(f.fileno(), 0) as m: m[at] ^= 1",
    "old = open('f', 'rb').read(); open('f', 'wb').write(data + old)",
    "shutil.copy('f', 'new'); open('new', 'ab').write(data); os.replace('new', 'f')",
    "os.rename('f', 'away'); open('away', 'ab').write(data); os.rename('away', 'f')",
]


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_edits_by_two_kernels_keeps_every_state(workspace, seed):
    chance = random.Random(seed)
    kernels = [start(workspace), start(workspace)]
    states = [workspace.write("f", noise(seed, 1500 * KB)).read_bytes()]
    for step in range(25):
        code = [f"import random; chance = random.Random({seed * 100 + step})"]
        for edit in chance.choices(EDITS, [4, 3, 4, *[1] * 7], k=chance.choice([1, 1, 2, 3])):
            code.append("size = os.path.getsize('f'); at = chance.randrange(size)")
            code += ["data = chance.randbytes(chance.randrange(10, 9000))", edit]
        assert run(chance.choice(kernels), "\n".join([*code, "pass"])).stderr == "", code
        states.append((workspace / "f").read_bytes())
        if chance.random() < 0.15:
            settle(workspace)
    assert_restorable(workspace, "f", states)


def test_a_patch_that_changes_no_byte_is_no_write(workspace):
    kernel = start(workspace)
    workspace.write("f", noise(1, 2 * MB))
    code = "with open('f', 'r+b') as f: os.pwrite(f.fileno(), os.pread(f.fileno(), 9, 99), 99)"
    for _ in ("pending", "stored"):
        assert run(kernel, code).record["files_written"] == []
        settle(workspace)


def test_a_log_that_a_job_keeps_appending_to_keeps_its_versions(workspace):
    kernel = start(workspace)
    log = workspace.write("run.log", noise(1, 2 * MB))
    job = "import time\nwhile True: print(time.time(), flush=True); time.sleep(0.002)"
    run(
        kernel,
        f"job = subprocess.Popen([sys.executable, '-c', {job!r}], stdout=open('run.log', 'a'))",
    )
    for _ in range(20):
        size = log.stat().st_size
        eventually(lambda size=size: log.stat().st_size > size)
        assert run(kernel, "x = 1").stderr == ""
    run(kernel, "job.kill(); job.wait()")
    whole = log.read_bytes()
    versions = workspace.json("versions", "run.log")
    assert len(versions) > 20
    assert [v["sha256"] for v in versions] == [sha256(whole[: v["size"]]) for v in versions]
    workspace.cli("check")


@pytest.mark.parametrize("killed", [False, True])
def test_a_removed_or_renamed_tree_comes_back(workspace, killed):
    kernel = start(workspace)
    for i in range(400):
        workspace.write(f"{'doomed' if i % 4 else 'moving'}/{i % 3}/{i}", noise(i, i * i % 90000))
    workspace.write("database", noise(1, 2 * MB))
    before = tree(workspace.path)
    code = "shutil.rmtree('doomed'); os.rename('moving', 'moved'); open('moved/0/12', 'w').close()"
    code += "; os.pwrite(os.open('database', os.O_RDWR), b'patch', 5000); input()"
    waiting = kernel.submit(code, allow_stdin=True)
    prompt = kernel.wait_for("input_request", waiting)
    if killed:
        kernel.kill()
        for name in ("doomed", "moving", "database"):
            workspace.cli("restore", name)
        workspace.execute("rm", "-r", "moved")
    else:
        kernel.answer(prompt, "")
        assert kernel.finish(waiting).stderr == ""
        workspace.cli("restore", ".")
    assert tree(workspace.path) == before
    workspace.cli("check")


def test_files_that_were_saved_ahead_in_vain_are_no_changes(workspace):
    kernel = start(workspace)
    for i in range(100):
        workspace.write(f"mixed/{i}", str(i))
    code = "for i in range(30): os.remove(f'mixed/{i}')\nopen('mixed/99', 'w').write('new')"
    record = run(kernel, code + "; os.remove('mixed/99')").record
    assert record["files_deleted"] == [f"mixed/{i}" for i in [*range(30), 99]]
    workspace.cli("restore", "mixed")
    assert [(workspace / f"mixed/{i}").read_text() for i in range(100)] == list(
        map(str, range(100))
    )


def test_past_input_limit_the_largest_inputs_are_only_fingerprinted(workspace):
    kernel = start(workspace, input_limit="5M")
    for size in (2, 3, 4):
        workspace.write(f"in/{size}", noise(size, size * MB))
    for _ in range(2):
        run(kernel, "for name in '234': open(f'in/{name}').close()")
        versions = workspace.json("versions", "in")
        assert [version["stored"] for version in versions] == [True, True, False]
    assert "input_limit" in versions[2]["reason"]
    assert run(kernel, "open('in/4', 'w').close()").stderr == ""
    assert_restorable(workspace, "in/4", [noise(4, 4 * MB), b""])


@pytest.mark.parametrize(
    "code",
    [
        "open('precious', 'w')",
        "open('precious', 'r+b', 0).write(b'new')",
        "os.remove('precious')",
        "os.replace('first', 'precious')",
        "subprocess.run('echo new > precious', shell=True)",
    ],
)
@pytest.mark.parametrize("launcher", ["", "env"])
def test_a_long_wait_shows_and_an_interrupt_leaves_the_file_alone(workspace, code, launcher):
    kernel = start(workspace, launcher=launcher)
    path = workspace.write("precious", noise(1, 2 * MB))
    with store_held(workspace):
        request = kernel.submit(code)
        kernel.wait_for_text("saving old bytes first", request)
        kernel.interrupt()
        kernel.wait_for("error", request)
    assert kernel.finish(request).record["files_written"] == []
    assert path.read_bytes() == noise(1, 2 * MB)
    assert run(kernel, code).stderr == ""
    workspace.cli("restore", "precious", "--force")
    assert path.read_bytes() == noise(1, 2 * MB)
