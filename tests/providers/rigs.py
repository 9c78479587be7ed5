"""A fake cloud with the real provider in front of it."""

from contextlib import contextmanager

from autoscaler.plugins.contract import Subject
from autoscaler.plugins.retry import Retries
from providers.aws import AwsProvider
from providers.gce import GceProvider
from tests.support.fake_aws import FakeAws
from tests.support.fake_gce import FakeGce

QUICK = Retries(first_wait=0.001)
CLOUDS = ("aws", "gce-zonal", "gce-regional")


class Rig:
    def __init__(self, cloud, provider_type):
        self.cloud = cloud
        self.now = 0.0  # the clock of the provider's caches
        self.provider_type = provider_type
        self.restart()

    def restart(self, retries=QUICK):
        self.provider = self.provider_type(retries, clock=lambda: self.now)

    def group(self, size=0, name="general", **settings):
        self.cloud.create_group(name, size, **settings)
        return self.subject(name)

    def subject(self, name="general"):
        return Subject(self.provider, self.cloud, name)

    def price(self, group):
        (price,) = self.provider.prices([group.address])
        return price

    def discover(self, **changes):
        block = self.cloud.discovery_block() | changes
        del block["type"]
        return self.provider.discover(self.provider.query_type.model_validate(block))

    def count(self, action):
        return sum(call.action.endswith(action) for call in self.cloud.calls)


@contextmanager
def rig_of(kind, monkeypatch):
    with FakeAws() if kind == "aws" else FakeGce(regional=kind == "gce-regional") as cloud:
        for name, value in cloud.environment.items():
            monkeypatch.setenv(name, value)
        yield Rig(cloud, AwsProvider if kind == "aws" else GceProvider)


def codes(view):
    return [finding.code for finding in view.findings]
