"""
A cluster with real Slurm and real sshd, on hosts that are made of namespaces.

Each host has its own network, processes, name, /tmp, /run and /dev/shm. `login` also runs Slurm's
controller, and sees all of the workspace's root. A node sees the project folder and what is
installed, and has an empty home. No host has a way to this machine's network. A host's first
process reads a pipe from the test, so the host and all on it end when the test does, in any way.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from . import needs, places
from .client import TIMEOUT

PROGRAMS = ("ip", "munged", "nsenter", "sbatch", "setpriv", "slurmctld", "slurmd", "ssh", "sshd")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
SPACES = ("--net", "--pid", "--mount", "--uts", "--ipc")
PRIVATE_FOLDERS = ("/tmp", "/var/tmp", "/var/log", "/dev/shm")

SLURM = """\
ClusterName=test
SlurmctldHost=login
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
SlurmctldPidFile=/run/slurm/slurmctld.pid
SlurmdPidFile=/run/slurm/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=2000
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=1
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
NodeName={nodes} CPUs=8 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES
PartitionName=gpu Nodes=ALL
"""
SSHD = """\
HostKey /etc/ssh/key
AuthorizedKeysFile /etc/ssh/key.pub
StrictModes no
PasswordAuthentication no
PidFile none
SetEnv {variables}
"""
SSH = "BatchMode yes\nIdentityFile /etc/ssh/key\nKexAlgorithms curve25519-sha256\n"


def wait_until(condition, what):
    """For what sends no event, such as the state of a queue. Returns the condition's value."""
    deadline = time.monotonic() + TIMEOUT * 2
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.02)
    return value


class Host:
    """`host.execute` is Workspace.execute there, and `host / "/tmp/x"` a path as it sees it."""

    def __init__(self, cluster, name, address, shared):
        self.name, self.address = name, address
        self._workspace = cluster.workspace
        self._log = cluster.folder / f"{name}.log"
        script = self._mounts(cluster.folder, shared)
        script += [f"hostname {name}", "ip link set lo up", "echo ready", "set +e -m"]
        with self._log.open("w") as log:
            # The shell stays as process 1. It reaps orphans, and runs what `_order` sends.
            self._process = subprocess.Popen(
                ["unshare", *SPACES, "--fork", "--kill-child", "--mount-proc", "bash", "-e"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd="/",
                env={"PATH": SYSTEM_PATH},
                text=True,
                start_new_session=True,
            )
        self._order(*script)
        assert self._process.stdout.readline() == "ready\n", self.log
        outer = self._process.pid
        self.pid = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())

    def _mounts(self, folder, shared):
        def private(path):
            return f"mount -t tmpfs -o X-mount.mkdir tmpfs {shlex.quote(str(path))}"

        def bind(source, target, how="--bind"):
            return shlex.join(["mount", how, "-o", "X-mount.mkdir", str(source), str(target)])

        workspace = self._workspace
        empty = [workspace.home, workspace.env["TMPDIR"], "/run/sshd", "/run/munge"]
        empty.append("/run/slurm/spool")
        return [
            private("/run"),
            *(bind(entry, f"/etc/{entry.name}") for entry in (folder / "etc").iterdir()),
            *(bind(path, f"/run/shared/{n}") for n, path in enumerate(shared)),
            *map(private, [*PRIVATE_FOLDERS, workspace.root]),
            *(bind(f"/run/shared/{n}", path, "--move") for n, path in enumerate(shared)),
            shlex.join(["mkdir", "-p", *map(str, empty)]),
        ]

    def _order(self, *lines):
        self._process.stdin.write("".join(f"{line}\n" for line in lines))
        self._process.stdin.flush()

    def serve(self, *commands):
        """Starts daemons, each a line of shell. They end with the host."""
        self._order(*(f"({command}) </dev/null >&2 &" for command in commands))

    def __truediv__(self, path):
        return Path(f"/proc/{self.pid}/root") / str(path).lstrip("/")

    @property
    def log(self):
        """What its daemons have printed."""
        return self._log.read_text(errors="replace")

    def prefix(self, cwd="."):
        """The words that make a command run here. The command is killed when they are."""
        enter = ["nsenter", f"--target={self.pid}", *SPACES, "setpriv", "--pdeathsig=KILL"]
        # A client's process id means nothing here.
        return [*enter, "env", "-u", "JPY_PARENT_PID", "-C", str(self._workspace / cwd)]

    def execute(self, *argv, cwd=".", **options):
        return self._workspace.execute(*self.prefix(cwd), *argv, **options)

    def processes(self, containing=""):
        """The command lines of its live processes, by the ids that they have for the test."""
        space, found = os.readlink(f"/proc/{self.pid}/ns/pid"), {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(entry / "ns/pid") == space:
                    line = (entry / "cmdline").read_text(errors="replace").replace("\0", " ")
                    if line and containing in line:
                        found[int(entry.name)] = line.strip()
        return found

    def close(self):
        self._process.stdin.close()
        self._process.wait(TIMEOUT)
        self._process.stdout.close()


class Cluster:
    """
    `login`, and `nodes` by name, of which `node` is the first. Slurm has the partitions main and
    gpu, each with all nodes. `ssh NODE` needs no option, and finds the workspace's PATH there.
    """

    def __init__(self, workspace, nodes=("node",)):
        needs.require(os.geteuid() == 0, "root, to make hosts of namespaces")
        for program in PROGRAMS:
            needs.require(shutil.which(program, path=SYSTEM_PATH), program)
        self.workspace = workspace
        self.folder = workspace.root / "cluster"
        self._kernels = []
        addresses = {name: f"10.0.0.{n}" for n, name in enumerate(["login", *nodes], 1)}
        self._configure(addresses)
        with contextlib.ExitStack() as steps:
            hosts = {}
            for name, address in addresses.items():
                hosts[name] = Host(self, name, address, self._shared(name))
                steps.callback(hosts[name].close)
            self.login, self.node, self.nodes = hosts.pop("login"), hosts[nodes[0]], hosts
            self._connect()
            self._serve()
            self._steps = steps.pop_all()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def _shared(self, name):
        workspace = self.workspace
        own = [workspace.root] if name == "login" else [workspace.path, workspace.root / "reports"]
        prefixes = [Path(program).parents[1] for program in (workspace.program, workspace.python)]
        covered = [
            path
            for path in dict.fromkeys([places.SOURCE, places.CACHE, *prefixes])
            if path.exists() and any(Path(folder) in path.parents for folder in PRIVATE_FOLDERS)
        ]
        return own + covered

    def _configure(self, addresses):
        etc, env = self.folder / "etc", self.workspace.env
        for name in ("munge", "slurm", "ssh"):
            (etc / name).mkdir(parents=True)
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", etc / "ssh/key"], check=True
        )
        names = ("PATH", "LANG", "ASAN_OPTIONS", "UBSAN_OPTIONS")
        others = [
            line for line in Path("/etc/passwd").read_text().splitlines() if line[:5] != "root:"
        ]
        files = {
            "hosts": "127.0.0.1 localhost\n" + "".join(f"{a} {n}\n" for n, a in addresses.items()),
            "passwd": "\n".join([f"root:*:0:0::{self.workspace.home}:/bin/bash", *others, ""]),
            "munge/munge.key": os.urandom(64).hex(),
            "slurm/slurm.conf": SLURM.format(nodes=",".join(list(addresses)[1:])),
            "ssh/ssh_config": SSH,
            "ssh/ssh_known_hosts": "* " + (etc / "ssh/key.pub").read_text(),
            "ssh/sshd_config": SSHD.format(variables=" ".join(f'"{n}={env[n]}"' for n in names)),
        }
        for name, text in files.items():
            (etc / name).write_text(text)

    @staticmethod
    def _ip(host, *lines):
        enter = ["nsenter", f"--target={host.pid}", "--net", "ip", "-batch", "-"]
        subprocess.run(
            enter, input="\n".join(lines), text=True, check=True, env={"PATH": SYSTEM_PATH}
        )

    def _connect(self):
        def configured(host):
            address = f"address add {host.address}/24 dev eth0"
            # Dask finds its own address by asking for a route to the outside.
            return [address, "link set eth0 up", "route add default dev eth0"]

        self._ip(self.login, "link add name eth0 type bridge", *configured(self.login))
        for name, node in self.nodes.items():
            cable = f"link add name to-{name} type veth peer name eth0 netns {node.pid}"
            self._ip(self.login, cable, f"link set to-{name} master eth0 up")
            self._ip(node, *configured(node))

    def _serve(self):
        # munged goes to the background once it answers.
        munge = "munged --force --seed-file /run/munge/seed --log-file /run/munge/log"
        sshd = "/usr/sbin/sshd -D -e"
        self.login.serve(sshd, f"{munge} && exec slurmctld -D -c -i")
        self._wait_for(self.login, "Running as primary controller")
        for node in self.nodes.values():
            node.serve(sshd, f"{munge} && exec slurmd -D")
        for host in (self.login, *self.nodes.values()):
            self._wait_for(host, "Server listening")
        wait_until(lambda: set(self.slurm("sinfo", "-ho%t").split()) == {"idle"}, "idle nodes")

    @staticmethod
    def _wait_for(host, text):
        try:
            wait_until(lambda: text in host.log, f"{text!r} on {host.name}")
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{host.log}") from None

    def start(self, *, cwd=".", argv=None, env=None, ready=True, arguments=(), **options):
        """
        Workspace.start, on the login host. The kernel's `process` stands in for the gateway: it
        ends as that does, and killing it kills that. `login.processes` has the gateway's own id.
        """
        argv = [*self.login.prefix(cwd), *(argv or self.workspace.kernel_argv(**options))]
        kernel = self.workspace.start(
            argv=argv, arguments=arguments, cwd=cwd, env=env, ready=ready, **options
        )
        self._kernels.append(kernel)
        return kernel

    def slurm(self, *argv):
        """What one of Slurm's commands prints."""
        return self.login.execute(*argv).stdout

    def jobs(self):
        """The state of each job that has not ended, such as PENDING or RUNNING, by its id."""
        return dict(line.split() for line in self.slurm("squeue", "-ho%i %T").splitlines())

    def wait_for_job(self, state="RUNNING"):
        """The id of a job in that state, once there is one."""
        return wait_until(
            lambda: next((job for job, now in self.jobs().items() if now == state), None),
            f"a job that is {state}",
        )

    def wait_until_idle(self):
        wait_until(lambda: not self.jobs(), "the jobs to end")

    @contextlib.contextmanager
    def queue_held(self):
        """Jobs are accepted, and none starts until this ends."""

        def set_state(state):
            for partition in ("main", "gpu"):
                self.slurm("scontrol", "update", f"PartitionName={partition}", f"State={state}")

        set_state("DOWN")
        try:
            yield
        finally:
            set_state("UP")

    @contextlib.contextmanager
    def link_cut(self, node=None):
        """A node's packets are lost in silence until this ends. The shared folder still works."""
        name = (node or self.node).name
        self._ip(self.login, f"link set to-{name} nomaster")
        try:
            yield
        finally:
            self._ip(self.login, f"link set to-{name} master eth0")

    def stop_kernels(self):
        while self._kernels:
            self.workspace.stop(self._kernels.pop())

    def close(self):
        """Kernels are shut down first, so that they are checked for leaks as any other is."""
        with self._steps as steps:
            for kernel in self._kernels:
                steps.callback(self.workspace.stop, kernel)
