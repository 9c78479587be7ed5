"""Finds plug-ins by entry point. A plug-in is imported only when a policy file names it."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, cast

from autoscaler.plugins.policy import Policy
from autoscaler.plugins.provider import Provider
from autoscaler.plugins.signals import SignalSource

PROVIDERS = "autoscaler.providers"
POLICIES = "autoscaler.policies"
SOURCES = "autoscaler.sources"
EXPANDERS = "autoscaler.expanders"
DRAIN_RULES = "autoscaler.drain_rules"

NOUNS = {
    PROVIDERS: "provider",
    POLICIES: "policy",
    SOURCES: "source",
    EXPANDERS: "expander",
    DRAIN_RULES: "drain rule",
}

# Each call reads a file of every installed package, whichever group it asks for.
_of_all_groups = cache(entry_points)


class PluginError(ValueError):
    """A plug-in is not installed, or fails to import."""


def installed(entry_point_group: str) -> list[str]:
    return sorted(_entry_points(entry_point_group))


def provider_class(name: str) -> type[Provider[Any]]:
    return cast(type[Provider[Any]], plugin_class(PROVIDERS, name))


def policy_class(name: str) -> type[Policy]:
    return cast(type[Policy], plugin_class(POLICIES, name))


def source_class(name: str) -> type[SignalSource]:
    return cast(type[SignalSource], plugin_class(SOURCES, name))


@cache
def _entry_points(group: str) -> dict[str, EntryPoint]:
    return {point.name: point for point in _of_all_groups().select(group=group)}


def plugin_class(group: str, name: str) -> Any:
    noun, point = NOUNS[group], _entry_points(group).get(name)
    if point is None:
        raise PluginError(f"no {noun} {name!r} is installed; use one of {', '.join(installed(group))}")
    try:
        plugin = point.load()
    except Exception as error:
        raise PluginError(f"the {noun} {name!r} cannot be loaded: {error}") from error
    needed = "address_type" if group == PROVIDERS else "options_type"
    if not hasattr(plugin, needed):
        raise PluginError(f"the {noun} {name!r} cannot be loaded: it has no {needed}")
    return plugin
