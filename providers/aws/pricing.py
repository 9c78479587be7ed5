"""Reads the prices of one region's groups. It shares no cache with their reads, so it delays none."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from statistics import fmean
from typing import Any

from autoscaler.plugins import CloudError, CredentialsError, GroupPrice, TransientError, kubelet
from autoscaler.plugins.retry import Retries
from providers.aws import price_records, shape
from providers.aws.api import Api, Record
from providers.aws.asg import Asg
from providers.aws.paging import all_pages
from providers.aws.purchase import Purchase
from providers.aws.reading import RegionReader
from providers.aws.templates import Templates
from providers.cache import Cache

Get = Callable[..., Record]

_PRODUCTS = "pricing:GetProducts"
_SPOT_HISTORY = "ec2:DescribeSpotPriceHistory"
_ON_DEMAND_LIFETIME = 12 * 3600.0
_SPOT_LIFETIME = 300.0


class RegionPrices:
    def __init__(self, reader: RegionReader, retries: Retries, clock: Callable[[], float]) -> None:
        self._reader = reader
        self._retries = retries
        self._clock = clock
        self._cache = Cache(clock)

    def read(self, names: Sequence[str]) -> dict[str, GroupPrice | CloudError | None]:
        try:
            groups = self._reader.named(names)
        except CloudError as error:
            return dict.fromkeys(names, error)
        get = partial(self._get, {})
        # Read afresh, as a change of template is one reason to be asked.
        templates = Templates(get, Cache(self._clock), self._clock)
        prices: dict[str, GroupPrice | CloudError | None] = dict.fromkeys(names)
        for group in groups:
            try:
                prices[group.name] = self._price(get, templates, group)
            except CloudError as error:
                prices[group.name] = error
        return prices

    def _price(self, get: Get, templates: Templates, group: Asg) -> GroupPrice | None:
        node_group = templates.node_group(group)
        purchase = Purchase(group, templates.options(group), node_group)
        if not purchase.has_list_price:
            return None
        is_windows = shape.declared_by(group.tags, node_group).labels.get(kubelet.OS_LABEL) == "windows"
        return purchase.price(
            partial(self._on_demand, get, is_windows, purchase.tenancy == "dedicated"),
            partial(self._spot, get, is_windows, group.zones),
        )

    def _on_demand(self, get: Get, is_windows: bool, is_dedicated: bool, name: str) -> float | None:
        region = self._reader.api.region

        def ask(tenancy: str) -> float | None:
            # No product family is named, as bare metal has one of its own.
            attributes = {
                "regionCode": region,
                "instanceType": name,
                "operatingSystem": "Windows" if is_windows else "Linux",
                "tenancy": tenancy,
                "licenseModel": "No License required",  # the price includes that of Windows
                "preInstalledSw": "NA",
                "capacitystatus": "Used",
                "marketoption": "OnDemand",
            }
            filters = [{"Type": "TERM_MATCH", "Field": k, "Value": v} for k, v in attributes.items()]
            products = all_pages(get, _PRODUCTS, "PriceList", ServiceCode="AmazonEC2", Filters=filters)
            return price_records.on_demand_price(products, region)

        def load() -> float | None:
            price = ask("Dedicated" if is_dedicated else "Shared")
            # Bare metal has its host to itself, and may be listed only as dedicated.
            return ask("Dedicated") if price is None and ".metal" in name and not is_dedicated else price

        key = ("on demand", name, is_windows, is_dedicated)
        return self._cache.get(key, _ON_DEMAND_LIFETIME, load, stale_ok=False)

    def _spot(self, get: Get, is_windows: bool, zones: Sequence[str], name: str) -> float | None:
        product = "Windows" if is_windows else "Linux/UNIX"

        def load() -> dict[str, float]:
            history = all_pages(
                get,
                _SPOT_HISTORY,
                "SpotPriceHistory",
                InstanceTypes=[name],
                ProductDescriptions=[product, f"{product} (Amazon VPC)"],
                StartTime=datetime.now(UTC),  # gives the prices that are in force
            )
            return price_records.spot_prices(history)

        by_zone = self._cache.get(("spot", name, is_windows), _SPOT_LIFETIME, load, stale_ok=False)
        offered = [by_zone[zone] for zone in zones if zone in by_zone]
        return fmean(offered) if offered else None

    def _get(self, failed: dict[str, CloudError], operation: str, **parameters: Any) -> Record:
        """A call that was denied or went unanswered is not made again for each type and group."""
        if operation in failed:
            raise failed[operation]
        api = self._price_list if operation == _PRODUCTS else self._reader.api
        try:
            return self._retries.read(lambda: api.get(operation, **parameters))
        except (CredentialsError, TransientError) as error:
            # Only these two are allowed, or not, for all resources alike.
            if isinstance(error, TransientError) or operation in (_PRODUCTS, _SPOT_HISTORY):
                failed[operation] = error
            raise

    @cached_property
    def _price_list(self) -> Api:
        return Api(price_list_region(self._reader.api.region), self._retries.call_timeout)


def price_list_region(region: str) -> str:
    """A few regions serve the Price List API, each for its whole partition."""
    from botocore.exceptions import UnknownRegionError

    from providers.aws.models import new_session

    session = new_session()
    try:
        served: list[str] = session.get_available_regions("pricing", session.get_partition_for_region(region))
    except UnknownRegionError:
        served = []
    if not served:
        raise CloudError(f"AWS has no Price List API for {region}")
    nearby = [each for each in served if each.partition("-")[0] == region.partition("-")[0]]
    return nearby[0] if nearby else "us-east-1" if "us-east-1" in served else served[0]
