"""`savings` on the production cluster, as a multiple of one ordinary plan on it."""

from functools import partial
from statistics import median

from autoscaler.kube.dumps import Dump
from autoscaler.planning.planner import decide
from benchmarks.measuring import Benchmark, Figure, Trial, expect, timed
from benchmarks.production import production


def _savings(trial: Trial) -> Figure:
    # Imported late, since a commit that `--beside` names may lack them.
    from autoscaler.model.collector import collection_paused
    from autoscaler.savings.analysis import analyse
    from autoscaler.savings.policy import PolicyFile

    cluster = production(trial.scale)
    inputs = cluster.inputs()
    dump = Dump(cluster=inputs.cluster, cloud=inputs.cloud, state=inputs.state, taken_at=inputs.now)
    work = collection_paused()(partial(analyse, PolicyFile(cluster.policy(), "policy"), dump, inputs.now))
    # Plans are timed before and after, as the machine's speed drifts.
    _, plans = timed(partial(decide, inputs), Trial(runs=3))
    analysis, times = timed(work, Trial(runs=1, profile=trial.profile))
    plan = median([*plans.cpu, *timed(partial(decide, inputs), Trial(runs=3))[1].cpu])
    savings = analysis.savings
    expect("something is saved", savings.reachable_hourly_cost < savings.hourly_cost, True)
    expect("at rest", savings.at_rest, True)
    result = (
        f"a plan takes {plan:.3g} s of CPU; {savings.nodes:,} nodes rest at "
        f"{savings.reachable_nodes:,}, after {savings.evictions:,} evictions"
    )
    return Figure(times.cpu[0] / plan, "plans", result, times.wall, times.cpu)


BENCHMARKS = (Benchmark("savings", "`savings` on the cluster of `quiet`", _savings, target=60, scales=False),)
