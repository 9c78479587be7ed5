"""Every label, annotation, taint and object name that the autoscaler writes or honours."""

APP = "nodegroup-autoscaler"

STATE_CONFIG_MAP = f"{APP}-state"
PAUSE_CONFIG_MAP = f"{APP}-pause"
LEASE = APP
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
PLACEHOLDER_LABEL = f"{APP}/placeholder-for"
REMOVAL_ANNOTATION = f"{APP}/removal"
REPLACE_ANNOTATION = f"{APP}/replace"
SURGE_ANNOTATION = f"{APP}/surge"
# A copy of the deletion cost that we wrote. Where the two differ, the cost is someone else's.
OUR_DELETION_COST = f"{APP}/deletion-cost"
REMOVAL_TAINT = f"{APP}/removing"
STEERING_TAINT = f"{APP}/surplus"
# The scheduler counts a node's PreferNoSchedule taints, so each further one ranks the node lower.
STEERING_TAINTS = (STEERING_TAINT, f"{STEERING_TAINT}-2", f"{STEERING_TAINT}-3")

# Load balancer controllers ignore its value. We set it to APP, so that we remove only our own.
EXCLUDE_FROM_LOAD_BALANCERS = "node.kubernetes.io/exclude-from-external-load-balancers"

NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
TEMPLATE_HASH_LABEL = "pod-template-hash"
DESIRED_REPLICAS = "deployment.kubernetes.io/desired-replicas"  # a Deployment's, on its ReplicaSets
OS_LABEL = "kubernetes.io/os"
HOSTNAME_LABEL = "kubernetes.io/hostname"
ZONE_LABEL = "topology.kubernetes.io/zone"
REGION_LABEL = "topology.kubernetes.io/region"
INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
LEGACY_ZONE_LABEL = "failure-domain.beta.kubernetes.io/zone"
LEGACY_REGION_LABEL = "failure-domain.beta.kubernetes.io/region"
ZONE_LABELS = (ZONE_LABEL, LEGACY_ZONE_LABEL, "topology.ebs.csi.aws.com/zone", "topology.gke.io/zone")
SPOT_LABELS = frozenset(
    {
        ("eks.amazonaws.com/capacityType", "SPOT"),
        ("cloud.google.com/gke-spot", "true"),
        ("cloud.google.com/gke-preemptible", "true"),
    }
)

_CA = "cluster-autoscaler.kubernetes.io"

SAFE_TO_EVICT = f"{_CA}/safe-to-evict"
SAFE_TO_EVICT_VOLUMES = f"{_CA}/safe-to-evict-local-volumes"
COUNT_AS_DAEMON = f"{_CA}/daemonset-pod"
EVICT_DAEMON = f"{_CA}/enable-ds-eviction"
SCALE_UP_DELAY = f"{_CA}/pod-scale-up-delay"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
MIRROR_POD = "kubernetes.io/config.mirror"
POD_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
LIMIT_RANGER = "kubernetes.io/limit-ranger"

SCALE_DOWN_DISABLED = f"{_CA}/scale-down-disabled"
ESCALATOR_NO_DELETE = "atlassian.com/no-delete"
DELAY_DELETION_PREFIX = f"delay-deletion.{_CA}/"

UNREACHABLE_TAINT = "node.kubernetes.io/unreachable"
CORDON_TAINT = "node.kubernetes.io/unschedulable"
STARTUP_TAINTS = frozenset(
    {
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/network-unavailable",
        "node.cloudprovider.kubernetes.io/uninitialized",
    }
)
STARTUP_TAINT_PREFIXES = (f"startup-taint.{_CA}/", f"ignore-taint.{_CA}/")
STARTUP_TAINT_SUFFIX = "/agent-not-ready"
# Conditions of one node, which say nothing about the next node of its group.
CONDITION_TAINT_PREFIXES = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    f"status-taint.{_CA}/",
)
# The cloud is about to terminate the instance, whatever runs on it.
DOOMED_TAINTS = frozenset(
    {
        "aws-node-termination-handler/spot-itn",
        "aws-node-termination-handler/asg-lifecycle-termination",
        "aws-node-termination-handler/scheduled-maintenance",
        "aws-node-termination-handler/rebalance-recommendation",
        "cloud.google.com/impending-node-termination",
    }
)
# Another autoscaler is removing the node, or has marked it as a candidate.
RIVAL_TAINTS = {
    "ToBeDeletedByClusterAutoscaler": "Cluster Autoscaler",
    "DeletionCandidateOfClusterAutoscaler": "Cluster Autoscaler",
    "atlassian.com/escalator": "Escalator",
    "atlassian.com/escalator-force": "Escalator",
    "karpenter.sh/disrupted": "Karpenter",
}

VOLCANO_GROUP = "scheduling.k8s.io/group-name"  # an annotation
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"  # a label
CONSUMES_REQUEST = "autoscaling.x-k8s.io/consume-provisioning-request"
OLD_CONSUMES_REQUEST = "cluster-autoscaler.kubernetes.io/consume-provisioning-request"
