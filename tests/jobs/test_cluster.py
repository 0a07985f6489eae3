"""The tests' own cluster keeps its hosts apart, or it would flatter all that is tested on it."""

from support.cluster import Cluster
from support.processes import process_state

VIEW = "hostname; cat seen.txt; ls -A ~ $TMPDIR /dev/shm | grep -c private; pgrep -c slurmctld"


def test_hosts_share_only_the_workspace_and_leave_nothing(workspace):
    workspace.write("seen.txt", "shared\n")
    with Cluster(workspace) as cluster:
        cluster.login.execute("sh", "-c", "touch ~/private $TMPDIR/private /dev/shm/private")
        there = f"cd {workspace.path}; {VIEW}; true"
        for prefix in (["srun", "sh", "-c"], ["ssh", "node"]):
            assert cluster.login.execute(*prefix, there).stdout == "node\nshared\n0\n0\n"

        with cluster.queue_held():
            cluster.slurm("sbatch", "--wrap", "sleep 600")
            job = cluster.wait_for_job("PENDING")
        assert cluster.wait_for_job("RUNNING") == job

        with cluster.link_cut():
            cluster.login.execute("ssh", "-oConnectTimeout=1", "node", "true", status=255)
        kernel = cluster.start()
        assert kernel.run("!hostname; ssh node hostname").ok().stdout.split() == ["login", "node"]
        started = [*cluster.login.processes(), *cluster.node.processes()]
        assert cluster.node.processes("sleep 600")
    assert [pid for pid in started if process_state(pid)] == []
