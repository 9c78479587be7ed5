"""How a policy file names an Auto Scaling group, or asks for several."""

import os
from typing import Annotated

from pydantic import Field

from autoscaler.plugins import GroupAddress, Options
from providers.spelling import Spelled

Name = Annotated[str, Spelled(r"[^:]*", "the name of an Auto Scaling group; give the name, not the ARN")]
Region = Annotated[str, Spelled(r"[a-z]+(-[a-z]+)+-[0-9]+", "an AWS region, such as eu-west-1")]


class AwsAddress(GroupAddress):
    name: Name = Field(min_length=1, max_length=255)
    """The name of the Auto Scaling group."""
    region: Region | None = None
    """Such as eu-west-1. Default: AWS_REGION, then the SDK's own default."""

    @property
    def identity(self) -> str:
        return f"aws:{self.batch}/{self.name}"

    @property
    def batch(self) -> str:
        return region_or_default(self.region) or "default-region"


class AwsQuery(Options):
    tags: dict[str, str] = Field(min_length=1)
    """Tags that a group must all carry. An empty value matches any value."""
    region: Region | None = None
    """Such as eu-west-1. Default: AWS_REGION, then the SDK's own default."""
    pool_names: bool = False
    """Names each group after its EKS, eksctl or kOps node group. A renamed group starts with no state."""


def region_or_default(region: str | None) -> str | None:
    """EKS gives pods AWS_REGION, which botocore does not read."""
    return region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
