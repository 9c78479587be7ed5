"""Turns a policy file into `Settings`, or into one `InputError` with the file, line, key and fix."""

from collections.abc import Collection, Iterator
from pathlib import Path

from autoscaler.model.collector import collection_paused
from autoscaler.model.findings import Finding
from autoscaler.model.selectors import Taint
from autoscaler.settings.checking import check_part, checked
from autoscaler.settings.document import MAX_VALUES, Block, count_values, read_document, read_text
from autoscaler.settings.format import (
    VERSION,
    DiscoveryKeys,
    FileKeys,
    GroupKeys,
    ScaleDownKeys,
    TemplateKeys,
)
from autoscaler.settings.merging import with_defaults
from autoscaler.settings.plugin_blocks import (
    address_in,
    check_defaults,
    drain_rules_in,
    expanders_in,
    policies_in,
    query_in,
)
from autoscaler.settings.pod_rules import Evict, PodRule
from autoscaler.settings.values import (
    Consolidation,
    Cooldowns,
    Discovery,
    GroupRules,
    GroupSettings,
    Limits,
    Prices,
    ScaleDown,
    Settings,
    Template,
)

_REQUIRED = {
    "name": "name: general",
    "provider": "provider: {type: aws, name: my-group, region: eu-west-1}",
    "nodeSelector": "nodeSelector: {pool: general}",
    "maxSize": "maxSize: 10",
}


def load_settings(path: Path) -> Settings:
    return parse_settings(read_text(path), str(path))


@collection_paused()
def parse_settings(text: str, source: str) -> Settings:
    """`source` names the text in messages."""
    file = read_document(text, source)
    _check_version(file)
    # Keys that start with `x-` are a place to define YAML anchors.
    ignored = [key for key in file if key.startswith("x-")]
    keys = checked(FileKeys, file.without([*ignored, "defaults", "nodeGroups", "discovery"]))
    if file.get("nodeGroups") is None and file.get("discovery") is None:
        raise file.place_of("nodeGroups").error("is required; list the groups, or add `discovery`")

    defaults = file.block("defaults")
    check_part(GroupKeys, defaults)
    check_defaults(defaults)
    entries, searches = file.blocks("nodeGroups"), file.blocks("discovery")
    if count_values(defaults) * (len(entries) + len(searches)) > MAX_VALUES:
        raise defaults.place.error(f"copied into every group, this passes the limit of {MAX_VALUES:,} values")
    listed = [with_defaults(defaults, block) for block in entries]
    names = None if searches else dict.fromkeys(str(block.get("name")) for block in listed)
    groups = tuple(_group(block, names) for block in listed)
    _check_distinct(groups, listed)
    return Settings(
        node_groups=groups,
        discovery=tuple(_discovery(defaults, block) for block in searches),
        scan_interval=keys.scan_interval,
        limits=Limits(
            nodes=keys.limits.nodes, hourly_cost=keys.limits.hourly_cost, resources=keys.limits.amounts()
        ),
        ignore_priority_below=keys.ignore_priority_below,
        paused=keys.paused,
        scheduler_patience=keys.scheduler_patience,
        max_unready_percent=keys.max_unready.percent,
        max_unready_nodes=keys.max_unready.nodes,
        prices=Prices(**dict(keys.prices)) if keys.prices else None,
        consolidation=Consolidation(**dict(keys.consolidation)) if keys.consolidation else None,
        provisioning_requests=keys.provisioning_requests,
        capacity_buffers=keys.capacity_buffers,
        warnings=tuple(_dropped_never_rules(defaults, [*entries, *searches])),
    )


def _check_version(file: Block) -> None:
    """Comes first, because a newer file's keys would be reported as unknown."""
    version, place = file.get("version"), file.place_of("version")
    if version == str(VERSION):
        return
    if "node_groups" in file and version is None:
        raise file.place.error("this is an Escalator file; convert it with `autoscaler import escalator`")
    if version is None:
        raise place.error(f"is required; start the file with 'version: {VERSION}'")
    if isinstance(version, str) and version.isdecimal() and float(version) > VERSION:
        raise place.error(f"{version} is newer than this release reads; upgrade it, or use version {VERSION}")
    raise place.error(f"{version!r} is not a version of this format; write 'version: {VERSION}'")


def _group(block: Block, names: Collection[str] | None) -> GroupSettings:
    keys = checked(GroupKeys, block)
    for key, example in _REQUIRED.items():
        if block.get(key) is None:
            raise block.place_of(key).error(f"is required; add it, as in '{example}'")
    assert keys.max_size is not None
    provider_type, address = address_in(block)
    return _rules(keys, block, names).for_group(
        name=keys.name,
        provider_type=provider_type,
        address=address,
        node_selector=keys.node_selector,
        min_size=keys.min_size or 0,
        max_size=keys.max_size,
    )


def _discovery(defaults: Block, own: Block) -> Discovery:
    if "name" in own:
        raise own.places["name"].error("a discovered group is named by the cloud; remove this key")
    block = with_defaults(defaults.without(["name"]), own)
    keys = checked(DiscoveryKeys, block)
    provider_type, query = query_in(block, own)
    return Discovery(
        provider_type=provider_type,
        query=query,
        rules=_rules(keys, block, None),
        node_selector=keys.node_selector,
        min_size=keys.min_size,
        max_size=keys.max_size,
    )


def _rules(keys: DiscoveryKeys, block: Block, names: Collection[str] | None) -> GroupRules:
    policies = policies_in(block, names)
    for label, value in keys.template.labels.items():
        if keys.node_selector.get(label, value) != value:
            place = block.block("template").block("labels").places[label]
            raise place.error(f"is {keys.node_selector[label]!r} in nodeSelector; make the two agree")
    return GroupRules(
        dry_run=keys.dry_run,
        paused=keys.paused,
        priority=keys.priority,
        hourly_price=keys.hourly_price,
        boot_timeout=keys.boot_timeout,
        startup_taints=keys.startup_taints,
        max_node_age=keys.max_node_age,
        replace_drifted=keys.replace_drifted,
        max_growth=keys.scale_up.max_at_once,
        packing=keys.scale_up.packing,
        resources=tuple(dict.fromkeys([*GroupRules().resources, *keys.resources, *policies.resources])),
        template=_template(keys.template),
        policies=policies.by_name,
        signals=tuple(policies.signals),
        expanders=expanders_in(block),
        drain_rules=drain_rules_in(block),
        scale_down=ScaleDown(**{**dict(keys.scale_down), "pods": _pod_rules(keys.scale_down)}),
        cooldowns=Cooldowns(**dict(keys.cooldowns)),
    )


def _pod_rules(keys: ScaleDownKeys) -> tuple[PodRule, ...]:
    return tuple(PodRule(evict=rule.evict, **dict(rule.match)) for rule in keys.pods)


def _dropped_never_rules(defaults: Block, groups: Collection[Block]) -> Iterator[Finding]:
    shared = defaults.block("scaleDown")
    if "pods" not in shared:
        return
    never = [rule for rule in _pod_rules(checked(ScaleDownKeys, shared)) if rule.evict is Evict.NEVER]
    for group in groups:
        own = group.block("scaleDown")
        if "pods" in own and any(rule not in _pod_rules(checked(ScaleDownKeys, own)) for rule in never):
            message = (
                f"scaleDown.pods on line {own.places['pods'].line} replaces the list under defaults, "
                "and so drops a rule with `evict: never`"
            )
            fix = "Repeat that rule in the group's list, unless its pods may be evicted there."
            yield Finding("never-rule-dropped", message, fix, str(group.get("name") or ""))


def _template(keys: TemplateKeys) -> Template:
    taints = None if keys.taints is None else tuple(Taint(t.key, t.value, t.effect) for t in keys.taints)
    devices = tuple(device for each in keys.devices for device in each.devices())
    return Template(allocatable=keys.allocatable, labels=keys.labels, taints=taints, devices=devices)


def _check_distinct(groups: Collection[GroupSettings], blocks: Collection[Block]) -> None:
    lines: dict[str, int] = {}
    owners: dict[tuple[str, str], str] = {}
    for group, block in zip(groups, blocks, strict=True):
        if group.name in lines:
            raise block.places["name"].error(
                f"duplicate group name {group.name!r}, first used on line {lines[group.name]}; rename one"
            )
        lines[group.name] = block.places["name"].line
        owner = owners.setdefault(group.cloud_identity, group.name)
        if owner != group.name:
            raise block.places["provider"].error(
                f"{group.name!r} and {owner!r} (line {lines[owner]}) are the same cloud group, "
                f"{group.address.identity}; keep one, or they would undo each other's work"
            )
