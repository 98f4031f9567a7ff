"""What the chart renders for Cluster API and HyperShift, as Argo CD would have it."""

import pytest

from bed.kube import cluster_api
from bed.kube.client import plural
from bed.kube.helm import RELEASE, Helm, only

ONE_VALUE = {"clusterApi.namespaces": ["a"]}
CERT_MANAGER = "--api-versions=cert-manager.io/v1"
CAPA = "--api-versions=infrastructure.cluster.x-k8s.io/v1beta2/AWSCluster"
OPENSHIFT = "--api-versions=security.openshift.io/v1"


@pytest.fixture
def helm(tmp_path):
    return Helm(tmp_path)


def secret_rights(objects):
    """By namespace, or "*" for all: the names of the Secrets that the webhook may read."""
    found = {}
    for obj in (it for it in objects if it["metadata"]["name"] == f"{RELEASE}-webhook"):
        for rule in (it for it in obj.get("rules", []) if "secrets" in it["resources"]):
            names = found.setdefault(obj["metadata"].get("namespace", "*"), set())
            names.update(rule.get("resourceNames", ["*"]))
    return found


def test_every_kind_and_version_is_validated_and_nothing_can_be_blocked(helm):
    values = ONE_VALUE | {"hypershift.namespaces": ["b", "*"], "webhook.failurePolicy": "Fail"}
    objects = helm.template(values, OPENSHIFT)
    assert "x-k8s" not in str(only(objects, "MutatingWebhookConfiguration"))
    machine_api, capi, hypershift = only(objects, "ValidatingWebhookConfiguration")["webhooks"]
    assert machine_api["failurePolicy"] == "Fail"
    assert capi["namespaceSelector"]["matchExpressions"][0]["values"] == ["a"]
    assert "namespaceSelector" not in hypershift
    for hook in (capi, hypershift):
        assert (hook["failurePolicy"], hook["matchPolicy"]) == ("Ignore", "Exact")

    sent = [
        (*rule["apiGroups"], version, resource, *rule["operations"])
        for rule in capi["rules"] + hypershift["rules"]
        for version in rule["apiVersions"]
        for resource in rule["resources"]
    ]
    wanted = []
    for kind in cluster_api.REVIEWED:
        group, versions, _ = cluster_api.KINDS[kind]
        wanted += [(group, it, plural(kind), "CREATE", "UPDATE") for it in versions]
        if kind in cluster_api.SCALED:
            wanted += [(group, it, f"{plural(kind)}/scale", "UPDATE") for it in versions]
    assert sorted(sent) == sorted(wanted)


def test_one_value_renders_the_same_each_time_and_only_into_namespaces_that_exist(helm):
    objects = helm.template(ONE_VALUE, CERT_MANAGER)
    assert objects == helm.template(ONE_VALUE, CERT_MANAGER)
    homes = {obj["metadata"].get("namespace") for obj in objects}
    assert homes == {None, "a", "default", "machineguard"}
    assert "MutatingWebhookConfiguration" not in {obj["kind"] for obj in objects}


@pytest.mark.parametrize(
    ("values", "flags", "expected"),
    [
        pytest.param(ONE_VALUE, [], {"a": {"*"}}, id="CAPO"),
        pytest.param(ONE_VALUE, [CAPA], {"a": {"*"}, "capa-system": {"*"}}, id="CAPA"),
        pytest.param(
            ONE_VALUE,
            [CAPA, OPENSHIFT],
            {"a": {"*"}, "openshift-machine-api": {"*"}},
            id="OpenShift keeps the Machine API, and has no capa-system",
        ),
        pytest.param({"clusterApi.namespaces": ["*"]}, [], {"*": {"*"}}, id="everywhere"),
        pytest.param(
            {
                "clusterApi.namespaces": ["*"],
                "clusterApi.capa": {"namespace": "b", "controllerSecret": "c", "staticSecrets": []},
                "tenants": {"secrets": [], "identitySecrets": ["d/e"]},
            },
            [],
            {"b": {"c"}, "d": {"e"}},
            id="everywhere, with named Secrets",
        ),
        pytest.param(
            {
                "hypershift.namespaces": ["a"],
                "hypershift.credentials": [{"namespace": "a", "secret": "b"}],
                "tenants.secrets": ["c"],
            },
            [CAPA],
            {"a": {"c"}, "machineguard": {"b"}},
            id="HyperShift",
        ),
    ],
)
def test_secrets_may_be_read_only_where_credentials_are(helm, values, flags, expected):
    assert secret_rights(helm.template(values, *flags)) == expected
