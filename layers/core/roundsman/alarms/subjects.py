"""The name of what an alert or a metric is about, from its labels or dimensions. Keys count by their letters alone."""

import re
from collections.abc import Mapping
from dataclasses import replace

from roundsman.alarms.labels import as_name, first_of, letters, scope_in
from roundsman.domain.entities import Entity
from roundsman.startup import lazy_regex

_WORKLOAD_LABELS = (
    *("entity", "service", "servicename", "resourceservicename", "app", "application", "appkubernetesioname"),
    *("functionname", "queuename", "tablename", "deployment", "statefulset", "daemonset", "cronjob", "jobname"),
    *("workload", "horizontalpodautoscaler", "hpa", "poddisruptionbudget", "persistentvolumeclaim"),
    *("persistentvolume", "resourcequota", "ingress", "consumergroup"),
)
_POD_LABELS = ("podname", "pod", "kubernetespodname")
_HOST_LABELS = ("node", "nodename", "hostname", "host", "instance", "instanceid")

# Prometheus labels a series with the target that it was scraped from. An exporter reports on something else.
_EXPORTER = lazy_regex(r"kube-state-metrics|kubelet|cadvisor|pushgateway|blackbox|exporter(?:$|[-_])")
_HOST_EXPORTER = lazy_regex(r"(?:node|windows)[-_]?exporter|kubelet|cadvisor|^(?:integrations/)?(?:nodes?|unix)$")
_CLUSTER_EXPORTER = lazy_regex(r"kube-state-metrics|pushgateway")
_PROBER = lazy_regex(r"blackbox|^probe/")
_EXPORTER_SUFFIX = lazy_regex(r"(?:[-_]prometheus)?[-_]exporter$")
_TARGET_LABELS = ("job", "service", "app", "appkubernetesioname", "container", "pod", "kubernetespodname")
_HOST_IN_ADDRESS = lazy_regex(r"(?:\w+://)?(?:[^/@]*@)?(?:\[([^\]]+)\]|([^:/?#]+))(?::\d+)?(?:[/?#].*)?")
_LOOPBACK_OR_IP = lazy_regex(r"localhost|[\d.]+|[^:]*:.*")

# Kubernetes leaves vowels out of the suffixes that it generates. Its older hashes, and a job's time, are hexadecimal.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
_POD_SUFFIX = lazy_regex(
    rf"-(?:[0-9a-f]{{8,10}}|{_RANDOM}{{6,10}})-[a-z0-9]{{5}}$|-{_RANDOM}{{5}}$|(?<!-\d)(?<!-\d\d)(?<!-\d{{3}})-\d{{1,3}}$"
)

# Dimensions that say where, which part, or what kind, and that unrelated alarms share.
_QUALIFIER = lazy_regex(
    r"(?:environment|env|stage|region|zone|zoneid|location|currency|account|accountid|clientid|shard|shardid|partition"
    r"|type|class|operation|operationname|version|role|method|status|statuscode|protocol|mode|level|reason|direction)$"
)
_PART = lazy_regex(
    r"filter|variant|node|rule|target|alias|^source|destination|task|run|device|path|metric|listener|index"
)
_NUMBERED = lazy_regex(r"[\d.\s-]+|shardId-\d+|all|none", re.IGNORECASE)
# These name what people run, though they look like a part of the cluster, bus or load balancer beside them.
_RESOURCE_DIMENSIONS = (
    *("proxyname", "targetgroup", "rulename", "taskdefinitionfamily", "replicationtaskidentifier", "sourcebucket"),
    "channelid",
)
_IDENTIFYING_SUFFIXES = ("name", "identifier", "arn", "id")


def subject_of(labels: Mapping[str, str]) -> Entity:
    """Its name is empty if the labels name nothing."""
    # Where a series has a label of the same name as its target's, Prometheus renames the series' to `exported_…`.
    own = {key.removeprefix("exported_"): value for key, value in labels.items() if key.startswith("exported_")}
    target = " ".join(filter(None, (labels.get("job"), labels.get("service"))))
    job, scope = labels.get("job", ""), scope_in(labels)
    is_of_host = bool(_HOST_EXPORTER.search(job) or _HOST_EXPORTER.search(labels.get("service", "")))
    is_of_cluster = bool(_CLUSTER_EXPORTER.search(target))
    # These two kinds report on any pod, even an exporter's, so only labels that name themselves are theirs.
    exporter = _CLUSTER_EXPORTER if is_of_cluster else _HOST_EXPORTER if is_of_host else _EXPORTER
    theirs = {key for key, value in labels.items() if letters(key) in _TARGET_LABELS and exporter.search(value)}
    if any(letters(key) in _POD_LABELS for key in theirs):
        theirs |= {"container"} if is_of_cluster or is_of_host else {"container", "node"}
    if is_of_cluster:
        theirs |= {"job", "instance"}
    named = {key: value for key, value in labels.items() if key not in theirs} | own

    if _PROBER.search(job) and (probed := first_of((*_WORKLOAD_LABELS, "target", "instance"), named)):
        return Entity(as_name(_host(probed)), scope)
    if name := first_of(_WORKLOAD_LABELS, named) or _workload(named) or first_of(("container", "job"), named):
        return Entity(as_name(name), scope)
    host = _host(first_of(_HOST_LABELS, named) or "")
    if is_of_host or is_of_cluster:
        # A host is in no namespace: that label is the exporter's.
        return Entity(as_name(host), replace(scope, namespace="") if host else scope)
    if theirs and (not host or _LOOPBACK_OR_IP.fullmatch(host) or _EXPORTER.search(host)):
        host = _EXPORTER_SUFFIX.sub("", first_of(("service", "app", "job"), labels) or "")
    return Entity(as_name(host), scope)


def name_in_dimensions(dimensions: Mapping[str, str]) -> str | None:
    """For a namespace that has no known kind of resource: the value of the dimension likeliest to name one."""
    naming = {
        key: value
        for key, value in dimensions.items()
        if value.strip() and not _QUALIFIER.search(letters(key)) and not _NUMBERED.fullmatch(value)
    }
    if name := first_of((*_WORKLOAD_LABELS, *_RESOURCE_DIMENSIONS), naming) or _workload(naming):
        return name
    if "InstanceId" in naming and "NodeName" in naming:  # A Kubernetes node, unlike a cache's, is an entity.
        return naming["NodeName"]
    return naming[min(naming, key=_unlikeliness)] if naming else None


def _unlikeliness(key: str) -> tuple[bool, int, str]:
    """A whole comes before its parts, and a name before an id."""
    word = letters(key)
    suffix = next(
        (n for n, each in enumerate(_IDENTIFYING_SUFFIXES) if word.endswith(each)), len(_IDENTIFYING_SUFFIXES)
    )
    return bool(_PART.search(word)), suffix, word


def _workload(labels: Mapping[str, str]) -> str:
    return _POD_SUFFIX.sub("", as_name(first_of(_POD_LABELS, labels) or ""))


def _host(address: str) -> str:
    parts = _HOST_IN_ADDRESS.fullmatch(address)
    return parts[1] or parts[2] if parts else address
