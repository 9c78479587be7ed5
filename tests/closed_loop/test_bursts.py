"""Mixed bursts on zonal groups of two sizes, with a DaemonSet, and nodes that join one by one."""

from random import Random

from autoscaler.model.names import HOSTNAME_LABEL, ZONE_LABEL
from autoscaler.model.pods import AffinityTerm, Spread
from autoscaler.model.selectors import selector_of
from tests.closed_loop.world import BOOT_TIME, Machines, World
from tests.support.build import HOUR, NOW, group, pod_class, settings

SEEDS = range(0, 24, 2)  # with odd ones, nodes join together


def absorb(seed, packing):
    """The boots that the burst takes, and the world an hour later."""
    rng, shapes = Random(seed), {f"{zone}{cpu}": (zone, cpu) for zone in "abc" for cpu in (4, 8)}
    policy = settings(*(group(name, scaleUp={"packing": packing}) for name in shapes))
    machines = {name: Machines((cpu,), (zone,), first_nodes=(HOUR,)) for name, (zone, cpu) in shapes.items()}
    world = World(policy, machines, seed=seed)
    world.run_on_each_node("200m", as_daemon_set=True)
    for app in map(str, range(8)):
        own = selector_of({"app": app})
        rule = rng.choice(
            [
                {},
                {"spread": (Spread(ZONE_LABEL, own),)},
                {"anti_affinity": (AffinityTerm(HOSTNAME_LABEL, own, ("default",)),)},
            ]
        )
        world.deploy(pod_class(app, rng.choice(["250m", "500m", 1, "1500m"]), **rule), rng.randint(8, 20))
    world.run(hours=0.2)
    assert world.pending == []
    last_start = max(pod.started for pod in world.api.pods.values() if pod.cls.owner.kind == "ReplicaSet")
    return int((last_start - NOW) // BOOT_TIME), world.run(hours=0.8)


def test_a_margin_saves_the_second_boot_and_is_given_back():
    with_margin = [absorb(seed, "scheduler") for seed in SEEDS]
    assert sum(absorb(seed, "tightest")[0] == 1 for seed in SEEDS) <= 5
    assert sum(boots == 1 for boots, _ in with_margin) >= 10
    for _, world in with_margin:
        assert max(machine.launched for machine in world.launched) < NOW + 3 * BOOT_TIME
        loads = world.api.index.snapshot().loads
        assert all(loads[name].workload for name in world.api.nodes)
