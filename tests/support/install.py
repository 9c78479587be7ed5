"""The shipped ServiceAccount and RBAC, on a test's control plane."""

import subprocess

import yaml

from autoscaler.kube import permissions  # by module: `benchmarks --beside` loads this on older commits
from autoscaler.kube.connection import connect
from autoscaler.model.names import APP
from tests.support.programs import ROOT, require_programs
from tests.support.waiting import wait_until

NAMESPACE = APP
_ACCESS = ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")


def shipped_manifests(dry_run=False):
    path = ROOT / "config" / "manifests" / ("dry-run.yaml" if dry_run else "live.yaml")
    return [item for item in yaml.safe_load_all(path.read_text()) if item]


def _with_opt_in(value):
    command = [*require_programs("helm"), "template", APP, ROOT / "config/chart", f"--namespace={NAMESPACE}"]
    command.append(f"--set=createNamespace=true,existingPolicyConfigMap=mine,{value}=true")
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [item for item in yaml.safe_load_all(text) if item]


def install_rbac(plane, dry_run=False, opt_in=None):
    """Returns a kubeconfig with the ServiceAccount's token. `opt_in` is a value of the chart to turn on."""
    for item in _with_opt_in(opt_in) if opt_in else shipped_manifests(dry_run):
        if item["kind"] in _ACCESS:
            plane.api.apply(item)
    kubeconfig = service_account_kubeconfig(plane, dry_run)
    if opt_in:
        wait_until(
            lambda: not any(permissions.check_opt_in_permissions(connect(kubeconfig), opt_in, writes=True)),
            opt_in,
        )
    return kubeconfig


def service_account_kubeconfig(plane, dry_run=False):
    kubeconfig = plane.kubeconfig_for(NAMESPACE, APP)
    client = connect(kubeconfig)
    wait_until(
        lambda: not permissions.check_permissions(client, NAMESPACE, writes=not dry_run),
        "the roles to take effect",
    )
    return kubeconfig
