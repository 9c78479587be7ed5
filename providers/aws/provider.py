"""The provider for EC2 Auto Scaling groups. Importing it does not import botocore."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from autoscaler.plugins import (
    CloudError,
    CloudGroup,
    Discovered,
    GroupPrice,
    InstanceState,
    RefusedError,
    UncertainWriteError,
)
from autoscaler.plugins.retry import Retries
from providers.aws.address import AwsAddress, AwsQuery, region_or_default
from providers.aws.api import Api
from providers.aws.pricing import RegionPrices
from providers.aws.reading import RegionReader
from providers.aws.shape import template_tags

# Terminating has no idempotency token, and a read may lag behind it. For this long after a request
# that may have arrived, an instance that still looks alive is no proof that it did not.
READS_MAY_LAG = 30.0

_GROUP_LABELS_BY_TAG = {
    "eks:nodegroup-name": "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name": "alpha.eksctl.io/nodegroup-name",
    "kops.k8s.io/instancegroup": "kops.k8s.io/instancegroup",
}


class _Termination(NamedTuple):
    at: float
    accepted: bool


class AwsProvider:
    address_type = AwsAddress
    query_type = AwsQuery

    def __init__(self, retries: Retries | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._retries = retries or Retries()
        self._clock = clock
        self._lock = threading.Lock()
        self._readers: dict[str | None, RegionReader] = {}
        self._prices: dict[RegionReader, RegionPrices] = {}
        self._terminations: dict[str, _Termination] = {}

    def read(self, groups: Sequence[AwsAddress]) -> list[CloudGroup | CloudError]:
        views = {
            region: self._reader(region).read(sorted({g.name for g in groups if g.region == region}))
            for region in {group.region for group in groups}
        }
        return [views[group.region][group.name] for group in groups]

    def prices(self, groups: Sequence[AwsAddress]) -> list[GroupPrice | CloudError | None]:
        prices = {
            region: self._prices_in(region).read(sorted({g.name for g in groups if g.region == region}))
            for region in {group.region for group in groups}
        }
        return [prices[group.region][group.name] for group in groups]

    def discover(self, query: AwsQuery) -> list[Discovered]:
        filters = [
            {"Name": f"tag:{key}", "Values": [value]} if value else {"Name": "tag-key", "Values": [key]}
            for key, value in query.tags.items()
        ]
        return [
            Discovered(
                name=(query.pool_names and _pool_name(group.tags)) or group.name,
                address=AwsAddress(name=group.name, region=query.region),
                labels=_telling_labels(group.tags),
                min_size=group.min_size,
                max_size=group.max_size,
            )
            for group in sorted(self._reader(query.region).groups(Filters=filters), key=lambda g: g.name)
        ]

    def autoscaling_options(self, group: AwsAddress) -> dict[str, str]:
        """Cluster Autoscaler's settings for this group, for `import cluster-autoscaler`."""
        found = self._retries.read(lambda: self._reader(group.region).group_before_write(group.name))
        return template_tags(found.tags, "autoscaling-options")

    def grow(self, group: AwsAddress, size: int) -> None:
        def check() -> int | None:
            found = self._reader(group.region).group_before_write(group.name)
            if found.size >= size:
                return None
            if found.cannot_grow:
                raise RefusedError(found.cannot_grow)
            return size

        self._retries.write(check, lambda wanted: self._set_size(group, wanted))

    def terminate(self, group: AwsAddress, instance_id: str) -> None:
        self._retries.write(
            lambda: self._still_to_terminate(group, instance_id), lambda due: self._terminate(group, due)
        )

    def withdraw(self, group: AwsAddress, floor: int) -> None:
        """Keeps the desired capacity if a late launch could make AWS pick a busy instance to terminate."""

        def check() -> int | None:
            found = self._reader(group.region).group_before_write(group.name)
            size = max(floor, found.min_size, len(found.counted))
            return size if size < found.size and found.lowering_is_safe and not found.cannot_shrink else None

        self._retries.write(check, lambda wanted: self._set_size(group, wanted))

    def _set_size(self, group: AwsAddress, size: int) -> None:
        self._reader(group.region).api.send(
            "autoscaling:SetDesiredCapacity",
            AutoScalingGroupName=group.name,
            DesiredCapacity=size,
            HonorCooldown=False,
        )

    def _still_to_terminate(self, group: AwsAddress, instance_id: str) -> str | None:
        found = self._reader(group.region).group_before_write(group.name)
        instance = next((each for each in found.instances if each.id == instance_id), None)
        if instance is None or instance.state is InstanceState.LEAVING:
            return None
        earlier = self._terminations.get(instance_id)
        if earlier and self._clock() - earlier.at < READS_MAY_LAG:
            if earlier.accepted:
                return None
            raise UncertainWriteError(f"AWS does not show yet whether it is terminating {instance_id}")
        if found.cannot_shrink:
            raise RefusedError(found.cannot_shrink)
        if instance.protected or instance.state is InstanceState.PARKED:
            raise RefusedError(f"{instance_id} is protected from scale-in, or is not in service")
        return instance_id

    def _terminate(self, group: AwsAddress, instance_id: str) -> None:
        try:
            self._reader(group.region).api.send(
                "autoscaling:TerminateInstanceInAutoScalingGroup",
                InstanceId=instance_id,
                ShouldDecrementDesiredCapacity=True,
            )
        except UncertainWriteError:
            self._remember(instance_id, accepted=False)
            raise
        except RefusedError as error:
            if "No managed instance found" not in str(error):
                raise
        self._remember(instance_id, accepted=True)

    def _remember(self, instance_id: str, *, accepted: bool) -> None:
        now = self._clock()
        with self._lock:
            recent = {key: sent for key, sent in self._terminations.items() if now - sent.at < READS_MAY_LAG}
            self._terminations = recent | {instance_id: _Termination(now, accepted)}

    def _reader(self, region: str | None) -> RegionReader:
        region = region_or_default(region)
        with self._lock:
            if region not in self._readers:
                api = Api(region, self._retries.call_timeout)
                self._readers[region] = RegionReader(api, self._retries, self._clock)
            return self._readers[region]

    def _prices_in(self, region: str | None) -> RegionPrices:
        reader = self._reader(region)
        with self._lock:
            return self._prices.setdefault(reader, RegionPrices(reader, self._retries, self._clock))


def _pool_name(tags: Mapping[str, str]) -> str:
    return next((tags[tag] for tag in _GROUP_LABELS_BY_TAG if tags.get(tag)), "")


def _telling_labels(tags: Mapping[str, str]) -> dict[str, str]:
    for tag, label in _GROUP_LABELS_BY_TAG.items():
        if tags.get(tag):
            return {label: tags[tag]}
    return template_tags(tags, "label")
