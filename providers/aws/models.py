"""botocore sessions that load only as much of AWS's descriptions of itself as the provider needs.

botocore decodes each file whole, and keeps it for each session. Those of EC2 and of the endpoints of all
services would then take a quarter of a small loop's memory.
"""

import gzip
import mmap
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from botocore.loaders import JSONFileLoader, Loader, create_loader
from botocore.session import Session
from msgspec import Raw

Json = dict[str, Any]

# A client of one of these services has no other operation.
OPERATIONS = {
    "autoscaling": (
        "DescribeAutoScalingGroups",
        "DescribeInstanceRefreshes",
        "DescribeLaunchConfigurations",
        "DescribePolicies",
        "DescribeScalingActivities",
        "DescribeWarmPool",
        "SetDesiredCapacity",
        "TerminateInstanceInAutoScalingGroup",
    ),
    "ec2": (
        "DescribeImages",
        "DescribeInstanceTypes",
        "DescribeLaunchTemplateVersions",
        "DescribeSpotPriceHistory",
    ),
    "eks": ("DescribeNodegroup",),
}
# By endpoint prefix: the services that we call, and those that botocore may ask for credentials.
_SERVICES = (*OPERATIONS, "api.pricing", "sts", "portal.sso", "oidc", "signin")

_entries = msgspec.json.Decoder(dict[str, Raw]).decode


def new_session(region: str | None = None) -> Session:
    session = Session()
    session.register_component("data_loader", _loader(session.get_config_variable("data_path")))
    if region:
        session.set_config_variable("region", region)
    return session


@cache
def _loader(data_path: str | None) -> Loader:
    paths = create_loader(data_path).search_paths
    return Loader(paths, file_loader=_Files(), include_default_search_paths=False)


class _Files(JSONFileLoader):  # type: ignore[misc]
    def load_file(self, file_path: str) -> Any:
        """Is given a path such as `…/ec2/2016-11-15/service-2`. None if there is no such file."""
        path = Path(file_path)
        if (text := _contents(path)) is None:
            return None
        if path.name == "service-2" and (operations := OPERATIONS.get(path.parent.parent.name)):
            return _service_with(operations, _entries(text))
        return _endpoints(_entries(text)) if path.name == "endpoints" else msgspec.json.decode(text)


def _contents(stem: Path) -> mmap.mmap | None:
    """Mapped memory goes back to the system once it is freed. Buffers this large stay with malloc."""
    if (plain := Path(f"{stem}.json")).is_file():
        with plain.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if not (packed := Path(f"{stem}.json.gz")).is_file():
        return None
    size = int.from_bytes(packed.read_bytes()[-4:], "little")  # a gzip file ends with it
    text = mmap.mmap(-1, size)
    with gzip.open(packed) as unpacked:
        shutil.copyfileobj(unpacked, text)
    return text


def _decoded(entries: dict[str, Raw]) -> Json:
    return {key: msgspec.json.decode(value) for key, value in entries.items()}


def _endpoints(whole: dict[str, Raw]) -> Json:
    partitions = []
    for partition in msgspec.json.decode(whole.pop("partitions"), type=list[dict[str, Raw]]):
        services = _entries(partition.pop("services"))
        ours = {name: services[name] for name in _SERVICES if name in services}
        partitions.append(_decoded(partition) | {"services": _decoded(ours)})
    return _decoded(whole) | {"partitions": partitions}


def _service_with(names: tuple[str, ...], service: dict[str, Raw]) -> Json:
    """Decodes these operations, and the shapes that they lead to."""
    all_operations, all_shapes = _entries(service.pop("operations")), _entries(service.pop("shapes"))
    operations = {name: msgspec.json.decode(all_operations[name]) for name in names}
    shapes: Json = {}
    wanted = list(_shapes_named_in(operations))
    while wanted:
        if (name := wanted.pop()) not in shapes:
            shapes[name] = msgspec.json.decode(all_shapes[name])
            wanted += _shapes_named_in(shapes[name])
    return _decoded(service) | {"operations": operations, "shapes": shapes}


def _shapes_named_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(name := value.get("shape"), str):
            yield name
        value = list(value.values())
    if isinstance(value, list):
        for inner in value:
            yield from _shapes_named_in(inner)
