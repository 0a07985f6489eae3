"""What is stored, how often, and what goes first when there is too much."""

import hashlib
import os
import shutil

import pytest

from support.filing import noise, run, settle, store_size, stored_files, tree

KB = 1024


def stored(workspace, path):
    return [version["stored"] for version in workspace.json("versions", path)]


def test_content_is_stored_once_and_checked(workspace, kernel):
    content = noise(1, 10 * KB)
    workspace.write("a", content)
    run(kernel, "import shutil; shutil.copy('a', 'b')")
    os.utime(workspace / "a")
    run(kernel, "open('a', 'rb').read()")
    sha256 = hashlib.sha256(content).hexdigest()
    assert [version["sha256"] for version in workspace.json("versions", ".")] == [sha256] * 2
    (copy,) = stored_files(workspace)
    assert copy.stat().st_size < 11 * KB
    workspace.cli("check")

    run(kernel, "open('a', 'w').close()")
    copy.write_bytes(noise(2, copy.stat().st_size))
    said = workspace.cli("check", status=1).stdout
    assert "a is damaged (the chunk at byte 0 of store/packs/1)" in said.replace(" b ", " a ")
    assert "damaged" in workspace.cli("restore", "a", status=1).stderr
    assert sorted(os.listdir(workspace.path)) == [".cellgate", "a", "b"]
    shutil.rmtree(workspace / ".cellgate/store")
    assert "missing" in workspace.cli("check", status=1).stdout


def test_unchanged_files_are_not_read_again_even_by_another_kernel(workspace):
    def bytes_read_by_gateway(kernel):
        with open(f"/proc/{kernel.pid}/io") as counters:
            return int(counters.readline().split()[1])

    size = 8 << 20
    workspace.write("big", noise(3, size))
    first, second = workspace.start(), workspace.start()
    costs = []
    for kernel in (first, first, second):
        run(kernel, "pass")
        start = bytes_read_by_gateway(kernel)
        run(kernel, "open('big', 'rb').close()")
        settle(workspace)
        costs.append(bytes_read_by_gateway(kernel) - start >= size)
    assert costs == [True, False, False]


def test_credentials_are_never_copied(workspace, kernel):
    names = [".env", "id_rsa", "deploy.pem", ".aws/config", ".s3cfg", "home/.boto"]
    names += [".databrickscfg", ".vault-token", ".config/gh/hosts.yml", "innocent.txt"]
    for name in names:
        workspace.write(name, "-----BEGIN RSA PRIVATE KEY-----" * (name == names[-1]) + "hunter2")
    result = run(kernel, f"for name in {names}: open(name).read(); open(name, 'w').close()")
    assert result.record["files_read"] == names
    assert "old bytes of .env were not kept" in result.stderr
    assert not any(b"hunter2" in path.read_bytes() for path in stored_files(workspace))
    for name in names:
        assert "credential" in workspace.json("versions", name)[0]["reason"]


def test_a_renamed_folder_goes_back_with_what_was_never_copied(workspace, kernel):
    for name in ("app/.env", "app/main.txt"):
        workspace.write(name, name)
    before = tree(workspace.path)
    assert run(kernel, "import os; os.rename('app', 'old-app')").stderr == ""
    workspace.cli("restore", ".")
    assert tree(workspace.path) == before
    workspace.cli("check")


def test_past_version_limit_only_deletions_are_kept(workspace):
    kernel = workspace.start(version_limit="10K", store_limit="100K")
    for name in ("removed", "replaced", "overwritten", "appended", "moved"):
        workspace.write(name, noise(name, 20 * KB))
    workspace.write("huge", noise(0, 200 * KB))
    inode = (workspace / "removed").stat().st_ino

    run(kernel, "import os; open('removed', 'rb').read()")
    (version,) = workspace.json("versions", "removed")
    assert version["sha256"] is None and "version_limit" in version["reason"]

    code = """
        os.remove('removed')
        open('draft', 'w').close(); os.replace('draft', 'replaced')
        with open('appended', 'a') as f: f.write('x')
        os.rename('moved', 'elsewhere')
    """
    assert run(kernel, code).stderr == ""
    assert inode in [path.stat().st_ino for path in stored_files(workspace)]
    assert (workspace / "elsewhere").stat().st_nlink == 1
    for name in ("removed", "replaced"):
        workspace.cli("restore", name)
        assert (workspace / name).read_bytes() == noise(name, 20 * KB)

    workspace.cli("restore", "moved")
    assert (workspace / "moved").read_bytes() == noise("moved", 20 * KB)
    assert (workspace / "moved").stat().st_nlink == 1 and not (workspace / "elsewhere").exists()

    code = "open('overwritten', 'w').close(); os.rename('huge', 'away'); os.remove('away')"
    warning = run(kernel, code).stderr
    assert "overwritten were not kept" in warning and "huge were not kept" in warning
    assert "version_limit" in workspace.cli("restore", "overwritten", status=1).stderr
    workspace.cli("check")


def test_a_deleted_file_that_can_still_change_is_copied(workspace, kernel):
    workspace.write("open", "old open")
    os.link(workspace.write("twin", "old twin"), workspace / "other-name")
    run(kernel, "import os; f = open('open', 'r+'); os.remove('open'); os.remove('twin')")
    run(kernel, "f.write('NEW'); f.close(); open('other-name', 'w').write('NEW')")
    for name in ("open", "twin"):
        workspace.cli("restore", name)
        assert (workspace / name).read_text() == f"old {name}"


def test_a_growing_log_is_stored_once_with_every_version(workspace, kernel):
    log = workspace.write("run.log", noise(4, 200 * KB))
    run(kernel, "log = open('run.log', 'a')")
    states = [log.read_bytes()]
    for i in range(10):
        run(kernel, f"print({i}, file=log, flush=True)")
        states.append(log.read_bytes())
    assert store_size(workspace) < 210 * KB
    versions = workspace.json("versions", "run.log")
    for i in (0, 5):
        workspace.cli("restore", "run.log", "--version", versions[i]["version"])
        assert log.read_bytes() == states[i]
    workspace.cli("check")


def test_eviction_takes_what_still_exists_first_and_never_a_pin(workspace):
    kernel = workspace.start(store_limit="350K")
    for name in ("pinned", "deleted", "present", "later"):
        workspace.write(name, noise(name, 100 * KB))
    run(kernel, "import os; os.remove('pinned')", cellgate={"pin": True})
    for code in ("os.remove('deleted')", "open('present').close()", "os.remove('later')"):
        assert run(kernel, code).stderr == ""
        settle(workspace)

    def kept():
        return {v["path"] for v in workspace.json("versions", ".") if v["stored"]}

    assert kept() == {"pinned", "deleted", "later"} and store_size(workspace) <= 350 * KB
    assert workspace.json("gc", "--limit", "0", "--dry-run")[0]["evicted"]["sole_copies"] == 2
    workspace.cli("gc", "--limit", "250K")
    assert kept() == {"pinned", "later"}
    assert "pinned" in workspace.cli("gc", "--limit", "0").stdout
    assert kept() == {"pinned"}
    workspace.cli("check")

    run(kernel, "open('present', 'w').close()")
    workspace.cli("restore", "present")
    assert (workspace / "present").read_bytes() == noise("present", 100 * KB)


@pytest.mark.needs("bwrap")
def test_the_store_leaves_the_disk_its_last_space(workspace):
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--size", str(20 << 20)]
    small_disk += ["--tmpfs", workspace.path, "--chdir", workspace.path]
    kernel = workspace.start(argv=[*small_disk, *workspace.kernel_argv()])
    run(kernel, "import os, shutil\nwith open('big', 'wb') as f: f.write(os.urandom(9 << 20))")
    assert int(run(kernel, "shutil.disk_usage('.').free").value) > 9 << 20
    assert "no room" in run(kernel, "open('big', 'w').close()").stderr


def test_a_large_file_gains_no_link_by_being_renamed(workspace):
    kernel = workspace.start(version_limit="10K")
    for name in ("big", "raw/part"):
        workspace.write(name, noise(name, 20 * KB))
    workspace.write("leaving", noise(7, 1024 * KB))
    before = tree(workspace.path)
    away = workspace.outside / "away"
    code = "mv big b && mv b c && gzip c && mv raw old && gzip old/part"
    code += f" && mv leaving {away} && rm {away}"
    assert run(kernel, f"import subprocess; subprocess.check_call({code!r}, shell=1)").stderr == ""
    workspace.cli("restore", ".")
    assert tree(workspace.path) == before
    workspace.cli("check")


def test_renames_leave_room_for_the_bytes_that_a_cell_destroys(workspace):
    kernel = workspace.start(store_limit="250K")
    for name in ("a", "b", "c", "precious"):
        workspace.write(name, noise(name, 100 * KB))
    before = tree(workspace.path)
    code = """
        import os
        for name in 'abc': os.rename(name, name + '2')
        for name in 'c2', 'precious': open(name, 'w').close()
    """
    assert run(kernel, code).stderr == ""
    workspace.cli("restore", ".")
    assert tree(workspace.path) == before


def test_restore_claims_no_copy_of_a_large_file_that_lives_on(workspace):
    workspace.write("big", noise(5, 20 * KB))
    run(workspace.start(version_limit="10K"), "import os; os.rename('big', 'moved')")
    workspace.cli("restore", "big", env={"CELLGATE_VERSION_LIMIT": "10K"})
    assert sorted(os.listdir(workspace.path)) == [".cellgate", "big"]
    workspace.cli("check")


def test_a_sole_copy_is_as_old_as_its_loss(workspace):
    kernel = workspace.start(store_limit="250K")
    for name in ("raw", "scrap", "later"):
        workspace.write(name, noise(name, 100 * KB))
    run(kernel, "import os; open('raw').close()")
    for name in ("scrap", "raw", "later"):
        run(kernel, f"os.remove({name!r})")
        settle(workspace)
    assert [stored(workspace, name) for name in ("scrap", "raw")] == [[False], [True]]


def test_another_kernel_does_not_evict_what_a_running_cell_destroyed(workspace):
    one, other = (workspace.start(store_limit="250K") for _ in range(2))
    for name in ("raw", "scrap", "later"):
        workspace.write(name, noise(name, 100 * KB))
    run(one, "open('raw').close()")
    run(other, "import os; os.remove('scrap')")
    settle(workspace)
    waiting = one.submit("open('raw', 'w').close(); input()", allow_stdin=True)
    prompt = one.wait_for("input_request", waiting)
    run(other, "os.remove('later')")
    one.answer(prompt, "")
    assert one.finish(waiting).stderr == ""
    workspace.cli("restore", "raw")
    assert (workspace / "raw").read_bytes() == noise("raw", 100 * KB)


def test_a_cell_is_told_when_another_kernel_evicted_its_old_bytes(workspace):
    one, other = workspace.start(), workspace.start(store_limit="150K")
    # Both are lost by running cells, so only their sizes say which goes first.
    workspace.write("raw", noise(1, 100 * KB))
    workspace.write("later", noise(2, 60 * KB))
    waiting = one.submit("open('raw', 'w').close(); input()", allow_stdin=True)
    prompt = one.wait_for("input_request", waiting)
    run(other, "import os; os.remove('later')")
    one.answer(prompt, "")
    assert "old bytes of raw were not kept" in one.finish(waiting).stderr


def test_an_evicted_copy_is_made_again_only_when_it_is_needed(workspace, kernel):
    workspace.write("data", noise(6, 100 * KB))
    run(kernel, "open('data').close()")
    workspace.cli("gc", "--limit", "0")
    run(kernel, "open('data').close()")
    assert stored(workspace, "data") == [False]
    run(kernel, "open('data').close()", cellgate={"pin": True})
    assert stored(workspace, "data") == [True]


def test_nothing_goes_while_there_is_room(workspace, kernel):
    setup = "import sqlite3; db = sqlite3.connect('d.db'); db.execute('create table t(a)')"
    run(kernel, f"{setup}; db.execute('create table u(a)')")
    run(kernel, "db.execute('insert into t values (randomblob(110000))'); db.commit()")
    precious = (workspace / "d.db").read_bytes()
    run(kernel, "db.execute('drop table t'); db.commit()")
    for i in range(3):
        run(kernel, f"db.execute('insert into u values ({i})'); db.commit()")
    assert all(stored(workspace, "d.db"))
    workspace.cli("restore", "d.db", "--version", hashlib.sha256(precious).hexdigest()[:12])
    assert (workspace / "d.db").read_bytes() == precious


def test_checkpoints_go_before_the_only_copy_of_a_small_file(workspace):
    kernel = workspace.start(store_limit="5M")
    workspace.write("notes", noise(1, 900))
    run(kernel, "import os; open('notes', 'w').close()")
    code = "with open('model', 'wb') as f: f.write(os.urandom(500_000))"
    said = "".join(run(kernel, code).stderr for _ in range(20))
    assert said.count("evicted old versions of model") == 1 and "notes" not in said
    kept = stored(workspace, "model")
    assert kept[0] and kept[-2] and 5 <= sum(kept) <= 10
    workspace.cli("restore", "notes")
    assert (workspace / "notes").read_bytes() == noise(1, 900)
    workspace.cli("check")


@pytest.mark.needs("bwrap")
def test_the_store_gives_way_as_the_disk_fills(workspace):
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--size", str(100 << 20)]
    small_disk += ["--tmpfs", workspace.path, "--chdir", workspace.path]
    kernel = workspace.start(argv=[*small_disk, *workspace.kernel_argv()])
    write = "import os\nwith open({!r}, 'wb') as f: f.write(os.urandom({} << 20))"
    for _ in range(6):
        run(kernel, write.format("model", 16))
    run(kernel, write.format("large", 40))
    code = """
        import shutil, time
        with open('filler', 'wb', 0) as f: f.write(bytes(shutil.disk_usage('.').free))
        def size(pack):
            try: return pack.stat().st_size
            except FileNotFoundError: return 0
        deadline = time.time() + 30
        while sum(map(size, os.scandir('.cellgate/store/packs'))) > 12 << 20:
            assert time.time() < deadline
            time.sleep(0.01)
        os.truncate('filler', 0)
    """
    run(kernel, code)
    assert "is sound" in str(run(kernel, "%cellgate check").outputs)


def test_gc_and_doctor_tell_what_takes_the_space(workspace, kernel):
    workspace.write("gone.bin", noise(1, 300 * KB))
    for i in range(12):
        workspace.write(f"raw/{i}", noise(10 + i, 10 * KB))
    run(kernel, "import os; os.remove('gone.bin'); [open(f'raw/{i}').close() for i in range(12)]")
    (report,) = workspace.json("gc")
    assert [(share["path"], share["bytes"] // KB) for share in report["by_path"]] == [
        ("gone.bin", 300),
        ("raw/", 120),
    ]
    kinds = {kind: size // KB for kind, size in report["by_kind"].items() if size}
    assert kinds == {"sole_copies": 300, "in_workspace": 120}
    for said in (workspace.cli("gc").stdout, workspace.cli("doctor", status=None).stdout):
        assert "sole copies" in said and "gone.bin" in said and "raw/" in said


def test_gc_before_spares_pins_and_what_files_depend_on(workspace, kernel):
    figure = "display({'image/svg+xml': '<svg/>'}, raw=True)"
    idle = run(kernel, f"print('idle' * 3); {figure}").record
    pinned = run(kernel, "print('pinned' * 3)", cellgate={"pin": True}).record
    needed = run(kernel, "x = 'text'; print('needed' * 3)").record
    run(kernel, "with open('result', 'w') as f: f.write(x)")
    assert workspace.json("gc", "--before", "1d")[0]["outputs_dropped"] == 0
    assert workspace.json("gc", "--before", "2999-01-01", "-n")[0]["outputs_dropped"] == 1
    assert (workspace / idle["figures"][0]).exists()
    workspace.cli("gc", "--before", "2999-01-01")
    said = [workspace.cli("show", cell["cell_id"]).stdout for cell in (idle, pinned, needed)]
    assert "idleidle" not in said[0] and "dropped by `cellgate gc --before`" in said[0]
    assert "pinnedpinned" in said[1] and "neededneeded" in said[2]
    assert not (workspace / idle["figures"][0]).exists()
    assert "such as" in workspace.cli("gc", "--before", "soon", status=2).stderr
    workspace.cli("check")
