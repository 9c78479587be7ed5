import json
from dataclasses import fields
from textwrap import indent

import pytest
import yaml

from autoscaler.model.objects import Pause
from autoscaler.model.selectors import Taint
from autoscaler.settings.load import load_settings, parse_settings
from autoscaler.settings.values import Cooldowns, GroupRules, Limits, Pace, ScaleDownMode, Settings

SMALLEST = """\
version: 1
nodeGroups:
  - name: general
    provider: {type: aws, name: eks-general, region: eu-west-1}
    nodeSelector: {pool: general}
    maxSize: 50
"""

EVERY_KEY = """\
version: 1
scanInterval: 30s
limits: {nodes: 500, hourlyCost: 120.5, cpu: 2000, nvidia.com/gpu: 8}
ignorePriorityBelow: -10
paused: removals
schedulerPatience: 5m
maxUnready: {percent: 20%, nodes: 1}
nodeGroups:
  - name: general
    provider: {type: gce, name: pool-1, project: demo, zone: europe-west1-b}
    nodeSelector: {pool: general}
    minSize: 1
    maxSize: 50
    dryRun: true
    paused: true
    priority: 10
    hourlyPrice: 0.096
    bootTimeout: 1h30m
    startupTaints: [example.com/warming]
    maxNodeAge: 30d
    replaceDrifted: true
    resources: [ephemeral-storage]
    template:
      allocatable: {cpu: 1930m, memory: 7Gi, pods: 29}
      labels: {topology.kubernetes.io/zone: europe-west1-b}
      taints: [{key: batch, effect: NoSchedule}]
      devices: [{driver: gpu.example.com}]
    policies:
      binpack: false
      utilization: {scaleUpAbove: "90%", resources: [nvidia.com/gpu]}
      metric:
        source: {type: prometheus, url: "http://prom", query: up, interval: 1m, timeout: 9s, maxAge: 1h}
        perNode: 20
    expanders: {reserved: {nodes: 2}}
    drainRules: {minAge: {pod: 5m}}
    scaleUp: {maxAtOnce: 20, packing: tightest}
    scaleDown:
      mode: whenEmpty
      utilizationBelow: 40
      unneededFor: 1m
      maxAtOnce: 25%
      settleTime: 1s
      drainTimeout: 20m
      loadBalancerDelay: 45s
      evictExpendable: true
      evictDevicePods: true
      evictDaemonSets: true
      steering: no
      deletionCost: true
      scratchVolumes: [istio-*]
      pods: [{match: {namespace: ci}, evict: never}]
      windows: [{cron: 0 22 * * *, duration: 8h, timeZone: Europe/Berlin}]
    cooldowns: {scaleUp: 15s, scaleDown: 0}
"""


def only_group(own="", defaults=""):
    text = f"{SMALLEST}{indent(own, '    ')}\ndefaults:\n{indent(defaults, '  ')}\n"
    (group,) = parse_settings(text, "policy.yaml").node_groups
    return group


def test_the_smallest_file_takes_the_documented_defaults():
    settings = parse_settings(SMALLEST, "policy.yaml")
    (group,) = settings.node_groups

    assert settings == Settings(node_groups=(group,))
    assert (settings.scan_interval, group.boot_timeout, group.min_size) == (10, 900, 0)
    assert list(group.policies) == ["binpack"]
    assert (group.scale_down.mode, group.scale_down.utilization_below) == (ScaleDownMode.DRAIN, 50)
    assert (group.scale_down.unneeded_for, group.scale_down.max_at_once) == (600, Pace(10))
    assert group.cooldowns == Cooldowns(scale_up=0, scale_down=600)


def test_every_key_reaches_its_value():
    settings = parse_settings(EVERY_KEY, "policy.yaml")
    (group,) = settings.node_groups
    down = group.scale_down

    assert settings == Settings(
        node_groups=(group,),
        scan_interval=30,
        limits=Limits(nodes=500, hourly_cost=120.5, resources={"cpu": 2_000_000, "nvidia.com/gpu": 8}),
        ignore_priority_below=-10,
        paused=Pause.REMOVALS,
        scheduler_patience=300,
        max_unready_percent=20,
        max_unready_nodes=1,
    )
    assert (group.provider_type, group.address.name, group.min_size, group.max_size) == (
        "gce",
        "pool-1",
        1,
        50,
    )
    assert (group.dry_run, group.paused, group.priority, group.hourly_price) == (True, Pause.ALL, 10, 0.096)
    assert (group.boot_timeout, group.max_node_age, group.max_growth) == (5400, 30 * 86400, Pace(20))
    assert group.startup_taints == ("example.com/warming",)
    assert group.resources == ("cpu", "memory", "ephemeral-storage", "nvidia.com/gpu")
    assert group.template.allocatable == {"cpu": 1930, "memory": 7 * 2**30, "pods": 29}
    assert group.template.taints == (Taint("batch", "", "NoSchedule"),)
    assert list(group.policies) == ["utilization", "metric"]
    assert group.policies["utilization"].options.scale_up_above == 90
    assert [(each.interval, each.timeout, each.max_age) for each in group.signals] == [(60, 9, 3600)]
    assert (down.mode, down.utilization_below, down.unneeded_for) == (ScaleDownMode.WHEN_EMPTY, 40, 60)
    assert (down.max_at_once.of(10), down.settle_time, down.drain_timeout, down.steering) == (
        3,
        1,
        1200,
        False,
    )
    assert (down.load_balancer_delay, down.evict_expendable) == (45, True)
    assert [window.duration for window in down.windows] == [8 * 3600]
    assert group.cooldowns == Cooldowns(scale_up=15, scale_down=0)


def test_no_setting_of_a_group_lacks_a_key():
    (group,) = parse_settings(EVERY_KEY, "policy.yaml").node_groups
    plain = GroupRules()
    pairs = [(group, plain), (group.scale_down, plain.scale_down), (group.template, plain.template)]

    unset = [
        f.name
        for ours, usual in pairs
        for f in fields(usual)
        if getattr(ours, f.name) == getattr(usual, f.name)
    ]

    assert unset == []


@pytest.mark.parametrize(
    "typed", ["yes", "No", "true", "1.20", "010", "0x1F", "1e3", "1_000", "2026-01-05", "null"]
)
def test_an_unquoted_label_value_stays_the_text_that_was_typed(typed):
    group = only_group(f"template: {{labels: {{release: {typed}, {typed}: key}}}}")

    assert group.template.labels == {"release": typed, typed: "key"}


def test_a_label_with_no_value_is_the_empty_text():
    group = only_group("template:\n  labels:\n    node-role.kubernetes.io/worker:")

    assert group.template.labels == {"node-role.kubernetes.io/worker": ""}


def test_a_leading_zero_does_not_make_a_size_octal():
    assert only_group("minSize: 010").min_size == 10


def test_defaults_merge_deeply_and_the_groups_own_value_wins():
    group = only_group(
        "scaleDown: {unneededFor: 1m}\nstartupTaints: [own]\nhourlyPrice: null",
        defaults="scaleDown: {unneededFor: 5m, mode: never}\nstartupTaints: [a]\nhourlyPrice: 1\nminSize: 2",
    )

    assert (group.scale_down.unneeded_for, group.scale_down.mode) == (60, ScaleDownMode.NEVER)
    assert (group.startup_taints, group.hourly_price, group.min_size) == (("own",), None, 2)


@pytest.mark.parametrize("on", ["{}", "", "null", "true"])
def test_a_policy_that_is_merely_switched_on_keeps_the_shared_options(on):
    group = only_group(
        f"policies:\n  utilization: {on}", defaults="policies: {utilization: {scaleUpAbove: 70}}"
    )

    assert group.policies["utilization"].options.scale_up_above == 70


def test_a_group_can_turn_a_shared_policy_off_and_another_back_on():
    group = only_group(
        "policies: {utilization: false, binpack: true}",
        defaults="policies: {utilization: {scaleUpAbove: 70}, binpack: false}",
    )

    assert list(group.policies) == ["binpack"]


def test_defaults_may_hold_half_of_a_policys_options():
    group = only_group(
        "policies: {headroom: {replicas: 3}}", defaults="policies: {headroom: {requests: {cpu: 1}}}"
    )

    assert group.policies["headroom"].options.requests == {"cpu": 1000}


def test_a_shared_provider_block_reaches_only_groups_of_its_cloud():
    text = """
        version: 1
        defaults:
          provider: {type: gce, project: demo, zone: europe-west1-b}
          nodeSelector: {a: b}
          maxSize: 3
        nodeGroups:
          - {name: a, provider: {name: pool}}
          - {name: b, provider: {type: aws, name: asg, region: eu-west-1}}
    """

    identities = [group.address.identity for group in parse_settings(text, "policy.yaml").node_groups]

    assert identities == ["gce:demo/europe-west1-b/pool", "aws:eu-west-1/asg"]


def test_a_heading_with_nothing_under_it_changes_nothing():
    group = only_group("scaleDown:\ncooldowns:\npolicies:\ntemplate:", defaults="scaleDown: {mode: never}")

    assert (group.scale_down.mode, group.cooldowns) == (ScaleDownMode.NEVER, Cooldowns())


def test_anchors_and_merge_keys_work_and_the_first_merged_mapping_wins():
    text = """
        version: 1
        x-small: &small {maxSize: 3, priority: 1}
        x-large: &large {maxSize: 30, minSize: 2, nodeSelector: {pool: any}}
        nodeGroups:
          - {name: a, priority: 7, <<: [*small, *large], provider: {type: aws, name: a}}
    """

    (group,) = parse_settings(text, "policy.yaml").node_groups

    assert (group.min_size, group.max_size, group.priority) == (2, 3, 7)


def test_a_file_may_list_no_groups():
    assert parse_settings("version: 1\nnodeGroups: []", "policy.yaml").node_groups == ()


CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"policy.yaml": SMALLEST}}


@pytest.mark.parametrize(
    "saved",
    [
        SMALLEST.replace("\n", "\r\n").encode("utf-8-sig"),
        SMALLEST.replace("\n", "\r\n").encode("utf-16"),
        f"---\n{SMALLEST}---\n".encode(),
        json.dumps(yaml.safe_load(SMALLEST), indent="\t").encode(),
        json.dumps(CONFIG_MAP).encode(),
        f"kind: Namespace\n---\nkind: ConfigMap\ndata:\n  policy: |\n{indent(SMALLEST, '    ')}".encode(),
    ],
    ids=["notepad", "powershell", "document markers", "json", "json config map", "manifests"],
)
def test_a_file_reads_the_same_however_it_was_saved(saved, tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_bytes(saved)

    (group,) = load_settings(path).node_groups

    assert (group.name, group.node_selector, group.max_size) == ("general", {"pool": "general"}, 50)
