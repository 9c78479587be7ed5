"""A real `autoscaler run` process beside the tests' fake AWS, and what Linux says about it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.cluster import MAX_SIZE, ZONES, Cluster
from tests.e2e.scene import Process
from tests.support.fake_aws import FakeAws
from tests.support.install import NAMESPACE
from tests.support.waiting import wait_until

PATIENCE = 600.0


def launch_machines(cluster: Cluster, cloud: FakeAws) -> None:
    """Gives each of the cluster's machines the ID of an instance that the cloud has."""
    launched = []
    for pool in cluster.pools:
        machines = [each for each in cluster.machines if each.pool is pool]
        cloud.create_group(pool.name, len(machines), zones=ZONES, max_size=MAX_SIZE)
        for machine, instance in zip(machines, cloud.running(pool.name), strict=True):
            launched.append(machine._replace(instance=instance.provider_id.rpartition("/")[2]))
    cluster.machines = launched


@contextmanager
def running_loop(cluster: Cluster, cloud: FakeAws, kubeconfig: Path, *flags: str) -> Iterator[Process]:
    """Yields once the loop is ready and its plan counts every node. Files go beside the kubeconfig."""
    policy = kubeconfig.with_name("policy.yaml")
    policy.write_text(cluster.policy())
    where = ("--kubeconfig", kubeconfig, "--namespace", NAMESPACE, "--listen", "127.0.0.1:0")
    environment = os.environ | cloud.environment | {"PYTHONDONTWRITEBYTECODE": ""}
    loop = Process(["run", "--config", policy, *where, *flags], environment, kubeconfig.with_name("run"))

    def has_planned() -> bool:
        plan = loop.is_ready() and loop.status()["plan"]
        return bool(plan) and sum(each["currentSize"] for each in plan["nodeGroups"]) == len(cluster.machines)

    try:
        wait_until(has_planned, "a plan of the whole cluster", PATIENCE, interval=0.1)
        yield loop
    except Exception as error:
        error.add_note(f"The loop's log ends:\n{loop.log[-3000:]}")
        raise
    finally:
        loop.kill()


def resident_mib(loop: Process) -> float:
    return _mib(loop, "VmRSS")


def peak_resident_mib(loop: Process) -> float:
    return _mib(loop, "VmHWM")


def _mib(loop: Process, field: str) -> float:
    status = Path(f"/proc/{loop.process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) / 1024


def cpu_seconds(loop: Process) -> float:
    fields = Path(f"/proc/{loop.process.pid}/stat").read_text().rpartition(")")[2].split()
    user, system = int(fields[11]), int(fields[12])
    return (user + system) / os.sysconf("SC_CLK_TCK")
