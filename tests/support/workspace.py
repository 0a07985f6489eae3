"""A throwaway project folder, with a home and Jupyter set-up of its own."""

import contextlib
import json
import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .client import TIMEOUT
from .kernel import Kernel
from .places import CACHE, PROGRAM

AGENT_SETTINGS = {
    "cell_timeout": 900,
    "live_output_limit": 1000000,
    "announce_files": True,
    "origin": "agent",
    "sandbox": "enforce",
    "network": "deny",
}
FOREIGN_VARIABLE = re.compile(
    r"CELLGATE_|JUPYTER|JPY_|IPYTHON|PYTHON|PYTEST_|XDG_|CONDA_|VIRTUAL_ENV|MPL"
)
SANITIZER_REPORT = re.compile(r"\.[ch]:\d+:\d+: runtime error: |ERROR: (Address|Leak)Sanitizer")
FONT_LISTS = CACHE / "matplotlib"


def spell(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def copy_font_lists(source, target):
    """Matplotlib takes seconds to list the fonts in each new home, so the lists are passed on."""
    for fonts in source.glob("fontlist-*.json"):
        if not (target / fonts.name).exists():
            target.mkdir(parents=True, exist_ok=True)
            draft = target / f"draft-{os.getpid()}"
            shutil.copy(fonts, draft)
            draft.replace(target / fonts.name)


class Workspace:
    """
    `path` is the project folder, and `workspace / "a.csv"` a path in it. `home` and `outside` lie
    beside it. Whatever is started here gets `env`, and runs as `user` if one is named.
    """

    def __init__(self, *, program=PROGRAM, python=sys.executable, user=None):
        self.program = str(program)
        self.python = str(python)
        self.credentials = {}
        if user is not None:
            account = pwd.getpwnam(user)
            self.credentials = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        # Not under pytest's own folder, whose paths are too long for a Unix socket.
        self.root = Path(tempfile.mkdtemp(prefix="cellgate-")).resolve()
        self.path = self._folder("project")
        self.home = self._folder("home")
        self.outside = self._folder("outside")
        self.runtime = self._folder("home/run")
        self._reports = self._folder("reports")
        self._kernels = []
        self._stopped = []
        self.env = self._environment()
        copy_font_lists(FONT_LISTS, self.home / ".cache/matplotlib")
        self.hand_over(self.root)

    def _folder(self, name):
        (self.root / name).mkdir()
        return self.root / name

    def _environment(self):
        folders = [Path(self.program).parent, Path(self.python).parent, os.environ["PATH"]]
        return {
            **{k: v for k, v in os.environ.items() if not FOREIGN_VARIABLE.match(k)},
            "PATH": os.pathsep.join(map(str, folders)),
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "TMPDIR": str(self._folder("tmp")),
            "XDG_CONFIG_HOME": str(self.home / ".config"),
            "XDG_STATE_HOME": str(self.home / ".local/state"),
            "XDG_CACHE_HOME": str(self.home / ".cache"),
            "XDG_DATA_HOME": str(self.home / ".local/share"),
            "JUPYTER_RUNTIME_DIR": str(self.runtime),
            "ASAN_OPTIONS": f"log_path={self._reports}/asan",
            "UBSAN_OPTIONS": f"log_path={self._reports}/ubsan:print_stacktrace=1",
        }

    def __truediv__(self, name):
        return self.path / name

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def hand_over(self, path):
        """Gives a file or tree to the workspace's user."""
        if self.credentials:
            owner = "{user}:{group}".format(**self.credentials)
            subprocess.run(["chown", "-hR", owner, path], check=True)

    def write(self, name, contents):
        """Writes text or bytes, making folders as needed, and returns the path."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        self.hand_over(self.path)
        return path

    def environment(self, changes=None):
        """`env` with changes; None removes a variable."""
        merged = {**self.env, **(changes or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def kernel_argv(self, *, language="python", python=None, agent=False, **settings):
        argv = [self.program, "kernel", "-f", "{connection_file}", "--language", language]
        argv += ["--python", str(python or self.python)]
        for key, value in {**(AGENT_SETTINGS if agent else {}), **settings}.items():
            argv += ["--set", f"{key}={spell(value)}"]
        return argv

    def start(
        self,
        *,
        argv=None,
        arguments=(),
        cwd=".",
        env=None,
        transport="ipc",
        implementation="cellgate",
        manager_options=None,
        ready=True,
        **options,
    ):
        """
        Starts a kernel. `options` are language, python, agent and any setting, as in
        start(language="r", cell_timeout=1). `arguments` are appended to its command line, and
        `argv` replaces it. The default transport is ipc because parallel tests race for ports.
        """
        spec = {
            "argv": [*map(str, argv or self.kernel_argv(**options)), *arguments],
            "display_name": "under test",
            "language": options.get("language", "python"),
            "interrupt_mode": "message",
        }
        kernel = Kernel(
            self,
            spec,
            cwd=self.path / cwd,
            env=self.environment(env),
            implementation=implementation,
            transport=transport,
            **(manager_options or {}),
        )
        self._kernels.append(kernel)
        if ready:
            kernel.wait_until_ready()
        return kernel

    def stop(self, kernel):
        """Closes a kernel before the workspace is closed."""
        self._kernels.remove(kernel)
        self._stopped.append(kernel)
        kernel.close()

    def execute(self, *argv, status=0, cwd=".", env=None, input="", timeout=TIMEOUT * 3):
        """Runs a program here, and checks its exit status unless that is given as None."""
        done = subprocess.run(
            [word if isinstance(word, bytes) else str(word) for word in argv],
            cwd=self.path / cwd,
            env=self.environment(env),
            input=input,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout,
            **self.credentials,
        )
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr
        assert status in (None, done.returncode), (
            f"{argv} exited with {done.returncode}, not {status}:\n{done.stdout}{done.stderr}"
        )
        return done

    def cli(self, *arguments, **options):
        return self.execute(self.program, *arguments, **options)

    def json(self, *arguments, **options):
        """The lines that a command prints with --json."""
        printed = self.cli(*arguments, "--json", **options).stdout
        return [json.loads(line) for line in printed.split("\n") if line]

    def check_sanitizers(self):
        kernels = [*self._kernels, *self._stopped]
        reports = [log for k in kernels if SANITIZER_REPORT.search(log := k.log)]
        for path in self._reports.iterdir():
            if SANITIZER_REPORT.search(text := path.read_text(errors="replace")):
                reports.append(text)
                path.unlink()
        assert not reports, "\n".join(reports)

    def _stop_lingering(self):
        if any(self.home.glob(".local/state/cellgate/kernels/*.json")):
            self.cli("stop", "--all", cwd=self.root)

    def close(self):
        with contextlib.ExitStack() as steps:
            steps.callback(shutil.rmtree, self.root, ignore_errors=True)
            steps.callback(copy_font_lists, self.home / ".cache/matplotlib", FONT_LISTS)
            steps.callback(self.check_sanitizers)
            steps.callback(self._stop_lingering)
            for kernel in self._kernels:
                steps.callback(kernel.close)
