"""The trimmed descriptions say what botocore's own say, for everything that the provider can ask."""

import json
import re

import pytest
from botocore.session import Session

from providers.aws.models import OPERATIONS, new_session
from tests.support.programs import ROOT


@pytest.fixture(scope="module")
def stock():
    return Session()


def test_the_operations_are_those_that_the_provider_names():
    source = "".join(path.read_text() for path in (ROOT / "providers/aws").glob("*.py"))
    named = set(re.findall(rf'"({"|".join(OPERATIONS)}):([A-Z]\w+)"', source))
    assert named == {(service, name) for service, names in OPERATIONS.items() for name in names}


@pytest.mark.parametrize("service", OPERATIONS)
def test_a_service_keeps_every_shape_that_it_refers_to_and_little_else(service, stock):
    ours, whole = new_session().get_service_data(service), stock.get_service_data(service)
    assert ours["metadata"] == whole["metadata"]
    assert ours["operations"] == {name: whole["operations"][name] for name in OPERATIONS[service]}
    named = set(re.findall(r'"shape": "(\w+)"', json.dumps(ours)))
    assert ours["shapes"] == {name: whole["shapes"][name] for name in named}


@pytest.mark.parametrize("region", ["eu-west-1", "cn-north-1", "us-gov-west-1"])
@pytest.mark.parametrize("service", [*OPERATIONS, "pricing", "sts", "sso", "sso-oidc", "signin"])
def test_a_client_has_botocores_own_endpoint(service, region, stock):
    ours, whole = new_session(region).create_client(service), stock.create_client(service, region)
    assert (ours.meta.endpoint_url, ours.meta.partition) == (whole.meta.endpoint_url, whole.meta.partition)


def test_a_model_under_aws_data_path_is_still_found(tmp_path, monkeypatch):
    (tmp_path / "ours.json").write_text('{"found": true}')
    monkeypatch.setenv("AWS_DATA_PATH", str(tmp_path))
    assert new_session().get_data("ours") == {"found": True}
