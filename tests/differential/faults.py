"""Ways to break each rule on purpose. Each is a context in which our side reads a trial's objects.

A fault either hides or garbles a field, as a decoder that got it wrong would, or edits a function.
"""

import inspect
import textwrap
from contextlib import contextmanager, nullcontext

from autoscaler.model.pods import HostPort
from autoscaler.model.selectors import Requirement, Toleration
from autoscaler.scheduling import node_rules
from autoscaler.scheduling.attachments import Attachments
from autoscaler.scheduling.filters import affinity, spread, volumes
from autoscaler.scheduling.node_table import NodeTable
from autoscaler.scheduling.pod_counter import PodCounter
from autoscaler.scheduling.preemption import Preemptor
from tests.differential.draws import OLD_ZONE, REGION, ZONE
from tests.differential.trials import IS_LONG_RUN


def misread(kind, field, change=lambda value: None):
    """Changes the field wherever it is in objects of the kind. None leaves it out."""

    def copy(value):
        if isinstance(value, list):
            return [copy(each) for each in value]
        if not isinstance(value, dict):
            return value
        changed = {key: change(inner) if key == field else copy(inner) for key, inner in value.items()}
        return {key: inner for key, inner in changed.items() if inner is not None}

    return lambda objects: nullcontext(objects | {kind: copy(objects[kind])})


def swapped(kind, field, old, new):
    return misread(kind, field, lambda value: new if value == old else value)


def edited(function, old, new):
    @contextmanager
    def fault(objects):
        source = textwrap.dedent(inspect.getsource(function))
        assert old in source, f"{function.__qualname__} has changed: give this fault its new text"
        scope = {}
        exec(source.replace(old, new), function.__globals__, scope)
        intact, function.__code__ = function.__code__, scope[function.__name__].__code__
        try:
            yield objects
        finally:
            function.__code__ = intact

    fault.edits_source = True
    return fault


def to_plant(faults):
    """Their names. Any refactoring can break an edit of source text, so only the long run plants those."""
    return [name for name, fault in faults.items() if IS_LONG_RUN or not hasattr(fault, "edits_source")]


def _without_pod_level(objects):
    pods = [pod | {"spec": pod["spec"] | {"resources": None}} for pod in objects["Pod"]]
    return nullcontext(objects | {"Pod": pods})


FILTER_FAULTS = {
    "an exact fit is refused": edited(NodeTable.has_room_for, ">= amount", "> amount - (resource == 'pods')"),
    "memory is free": misread("Pod", "memory"),
    "init containers are free": misread(
        "Pod", "initContainers", lambda all_: [each for each in all_ if "restartPolicy" in each]
    ),
    "sidecars end": misread("Pod", "restartPolicy"),
    "sidecars start in another order": misread("Pod", "initContainers", lambda all_: all_[::-1]),
    "overhead is free": misread("Pod", "overhead"),
    "pod-level requests are free": _without_pod_level,
    "resizes are done at once": misread("Pod", "containerStatuses"),
    "every resize is feasible": swapped("Pod", "reason", "Infeasible", "Deferred"),
    "finished pods hold room": misread("Pod", "phase"),
    "pod slots never run out": misread("Node", "pods", lambda _: "110"),
    "devices are free": misread("Pod", "example.com/gpu"),
    "no node selector": misread("Pod", "nodeSelector"),
    "only the first affinity term": misread("Pod", "nodeSelectorTerms", lambda terms: terms[:1]),
    "an empty term matches": edited(node_rules.NodeMatcher.in_any, "if term.labels or term.names", "if True"),
    "In is NotIn": swapped("Pod", "operator", "In", "NotIn"),
    "NotIn needs the label": edited(Requirement.accepts, "value not in", "value and value not in"),
    "Exists is always true": edited(Requirement.accepts, "return value is not None", "return True"),
    "DoesNotExist is Exists": swapped("Pod", "operator", "DoesNotExist", "Exists"),
    "Gt includes equal": edited(Requirement.accepts, "difference > 0", "difference >= 0"),
    "Lt includes equal": edited(Requirement.accepts, "difference < 0", "difference <= 0"),
    "no matchFields": misread("Pod", "matchFields"),
    "NoExecute is soft": swapped("Node", "effect", "NoExecute", "PreferNoSchedule"),
    "PreferNoSchedule is hard": swapped("Node", "effect", "PreferNoSchedule", "NoSchedule"),
    "a toleration has any effect": misread("Pod", "effect"),
    "a toleration has any value": edited(Toleration.tolerates, "self.value == taint.value", "True"),
    "no cordons": misread("Node", "unschedulable"),
    "no host ports": misread("Pod", "ports"),
    "every port is TCP": misread("Pod", "protocol"),
    "every port is on all addresses": misread("Pod", "hostIP"),
    "0.0.0.0 is one address": edited(HostPort.clashes_with, "ANY_ADDRESS in", "None in"),
    "no pod affinity": misread("Pod", "podAffinity"),
    "only the first pod affinity term counts pods": edited(
        affinity._attraction, "matching(terms)", "matching(terms[:1])"
    ),
    "the first pod needs an affinity target": edited(affinity._attraction, "labelled if is_first else ", ""),
    "no anti-affinity of its own": edited(affinity.PodAntiAffinity.check, "cls.anti_affinity", "()"),
    "no anti-affinity of others": edited(
        affinity.OthersAntiAffinity.check, "table.counter.repelling(cls)", "{}"
    ),
    "unlabelled nodes are one domain": edited(affinity._repulsion, " | (domains == NO_DOMAIN)", ""),
    "no namespaces": misread("Pod", "namespaces"),
    "no namespace selector": misread("Pod", "namespaceSelector"),
    "the release is taken for the newest": misread("Version", "gitVersion", lambda _: "v1.37.3"),
    "namespaces have no labels": misread("Namespace", "labels"),
    "pods have no label keys": misread(
        "Pod", "labels", lambda labels: {key: value for key, value in labels.items() if key != "rev"}
    ),
    "skew is one more": misread("Pod", "maxSkew", lambda skew: skew + 1),
    "ScheduleAnyway is hard": misread("Pod", "whenUnsatisfiable"),
    "no minDomains": misread("Pod", "minDomains"),
    "no nodeAffinityPolicy": misread("Pod", "nodeAffinityPolicy"),
    "no nodeTaintsPolicy": misread("Pod", "nodeTaintsPolicy"),
    "spread counts every revision": edited(
        PodCounter.spreading, "selects(selector,", "selects([n for n in selector if n.key != 'rev'],"
    ),
    "spread counts every namespace": edited(PodCounter.spreading, "(namespace,)", "None"),
    "spread counts terminating pods": misread("Pod", "deletionTimestamp"),
    "spread leaves out the pod itself": edited(spread._check, "least - counts_itself", "least"),
    "no volume affinity": misread("PersistentVolume", "nodeAffinity"),
    "no volume zone": misread("PersistentVolume", ZONE),
    "no legacy volume zone": misread("PersistentVolume", OLD_ZONE),
    "no volume region": misread("PersistentVolume", REGION),
    "a volume has one zone": edited(volumes._in_zone, 'value.split("__")', "[value]"),
    "no allowed topologies": misread("StorageClass", "allowedTopologies"),
    "every class waits for a pod": misread(
        "StorageClass", "volumeBindingMode", lambda _: "WaitForFirstConsumer"
    ),
    "every class provisions": swapped("StorageClass", "provisioner", "kubernetes.io/no-provisioner", "any"),
    "no selected node": misread("PersistentVolumeClaim", "volume.kubernetes.io/selected-node"),
    "any volume is large enough": misread("PersistentVolumeClaim", "resources"),
    "no claim selector": misread("PersistentVolumeClaim", "selector"),
    "no volume modes": misread("PersistentVolumeClaim", "volumeMode"),
    "no reserved volumes": misread("PersistentVolume", "claimRef"),
    "two claims share a volume": edited(volumes._matches, "choices(claim, taken)", "choices(claim, [])"),
    "a missing claim is no obstacle": misread(
        "Pod",
        "volumes",
        lambda all_: [v for v in all_ if v["persistentVolumeClaim"]["claimName"] != "absent"],
    ),
    "a deleted claim is usable": misread("PersistentVolumeClaim", "deletionTimestamp"),
    "ReadWriteOncePod is shared": edited(volumes.claim_problem, '"ReadWriteOncePod" in', "None in"),
    "drivers have capacity everywhere": misread("CSIDriver", "storageCapacity"),
    "no maximum volume size": misread("CSIStorageCapacity", "maximumVolumeSize"),
    "no attach limits": misread("CSINode", "allocatable"),
    "in-tree disks are not attached": misread("PersistentVolume", "awsElasticBlockStore"),
    "unbound claims are not attached": edited(Attachments._volumes, "storage_class.driver,", "'',"),
    "a shared volume is attached twice": edited(volumes._attach_limit, "-= 1", "-= 0"),
}

PREEMPTION_FAULTS = {
    "no priorities": misread("Pod", "priority", lambda _: 0),
    "no preemptionPolicy": misread("Pod", "preemptionPolicy"),
    "equals are preempted": edited(Preemptor.preempt, "level >= cls.priority", "level > cls.priority"),
    "the lowest are spared first": edited(Preemptor._lower_pods, "-each.cls.priority", "each.cls.priority"),
    "terminating pods are not preempted": edited(Preemptor._lower_pods, "table.terminating(row)", "{}"),
    "a victim may be a pod's affinity target": edited(
        Preemptor._make_room, "if follows_other_pods(table, cls)", "if False"
    ),
    "no nominations": misread("Pod", "nominatedNodeName", lambda _: "elsewhere"),
}
