"""What the chart renders, without installing it."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from bed.kube.client import ref
from bed.kube.helm import CHART, RELEASE_NAMESPACE, Helm, only
from bed.kube.webhooks import KINDS, RULES
from bed.support import REPOSITORY, BedError

EVERYTHING = {
    "machineApiNamespaces": ["one", "two"],
    "commonLabels": {"team": "compute"},
    "certificates.clientCA.configMap": "client-ca",
    "proxy.httpsProxy": "http://proxy.example.com:3128",
    "trustedCA.inject": True,
    "aws.readOnlyCredentials.credentialsRequest.enabled": True,
    "aws.readOnlyCredentials.credentialsRequest.roleArn": "arn:aws:iam::123456789012:role/a",
    "monitoring.serviceMonitor.enabled": True,
    "monitoring.prometheusRule.enabled": True,
    "monitoring.prometheusRule.runbookUrl": "https://example.com/runbook",
    "webhook.extraEnv": [{"name": "EXTRA", "value": "1"}],
}


@pytest.fixture(params=["helm3", "helm4"])
def helm(request, tmp_path):
    return Helm(tmp_path, tool=request.param)


def pod_spec(objects):
    return only(objects, "Deployment")["spec"]["template"]["spec"]


def mounted_secret(objects):
    return next(
        v["secret"]["secretName"] for v in pod_spec(objects)["volumes"] if v["name"] == "tls"
    )


def trust(objects):
    """The annotations and caBundle, which the two configurations must share."""
    mutating, validating = (
        (obj["metadata"].get("annotations"), obj["webhooks"][0]["clientConfig"].get("caBundle"))
        for obj in (only(objects, kind) for kind in KINDS.values())
    )
    assert mutating == validating
    return mutating


def operations(rules):
    return {
        (version, resource, operation)
        for rule in rules
        for version in rule["apiVersions"]
        for resource in rule["resources"]
        for operation in rule["operations"]
    }


def test_outside_openshift_the_default_is_self_signed_and_fails_open(helm):
    helm.run("lint", "--strict", CHART)
    objects = helm.template()
    secret = only(objects, "Secret")
    assert mounted_secret(objects) == secret["metadata"]["name"]
    assert trust(objects) == (None, secret["data"]["ca.crt"])
    assert not {"ConfigMap", "ServiceMonitor", "PrometheusRule"} & {o["kind"] for o in objects}
    assert only(objects, KINDS["mutate"])["metadata"]["name"] < "machine-api"
    for route, kind in KINDS.items():
        (hook,) = only(objects, kind)["webhooks"]
        assert (hook["failurePolicy"], hook["timeoutSeconds"]) == ("Ignore", 5)
        assert operations(hook["rules"]) == operations(RULES[route])


def test_service_ca_is_asked_for_the_secret_and_the_bundle(helm):
    objects = helm.template({"certificates.mode": "serviceCA"})
    assert only(objects, "Service")["metadata"]["annotations"] == {
        "service.beta.openshift.io/serving-cert-secret-name": mounted_secret(objects)
    }
    assert trust(objects) == ({"service.beta.openshift.io/inject-cabundle": "true"}, None)


@pytest.mark.parametrize("issuer", [{}, {"kind": "ClusterIssuer", "name": "corporate"}])
def test_cert_manager_is_asked_for_the_secret_and_the_bundle(helm, issuer):
    objects = helm.template(
        {"certificates.mode": "certManager", "certificates.certManager.issuerRef": issuer}
    )
    (leaf,) = (obj for obj in objects if "dnsNames" in obj.get("spec", {}))
    assert leaf["spec"]["secretName"] == mounted_secret(objects)
    assert leaf["spec"]["dnsNames"] == ["machineguard-webhook.machineguard.svc"]
    source = f"machineguard/{leaf['metadata']['name']}"
    assert trust(objects) == ({"cert-manager.io/inject-ca-from": source}, None)
    own = [
        {"kind": "Issuer", "name": o["metadata"]["name"]} for o in objects if o["kind"] == "Issuer"
    ]
    assert leaf["spec"]["issuerRef"] in ([issuer] if issuer else own)


def test_the_options_fit_together_and_render_the_same_each_time(helm):
    values = EVERYTHING | {"certificates.mode": "serviceCA", "fullnameOverride": "x" * 80}
    objects = helm.template(values)
    assert objects == helm.template(values)
    assert all(obj["metadata"]["labels"]["team"] == "compute" for obj in objects)
    assert all(len(obj["metadata"]["name"]) <= 63 for obj in objects)
    assert {obj["metadata"]["namespace"] for obj in objects if obj["kind"] == "Role"} == {
        "one",
        "two",
        "default",
        RELEASE_NAMESPACE,
    }

    spec = pod_spec(objects)
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    assert {mount["name"] for mount in spec["containers"][0]["volumeMounts"]} == volumes.keys()
    bundle, role = only(objects, "ConfigMap"), only(objects, "Secret")
    assert bundle["metadata"]["labels"]["config.openshift.io/inject-trusted-cabundle"] == "true"
    assert volumes["trusted-ca"]["configMap"]["name"] == bundle["metadata"]["name"]
    assert volumes["aws-read-only"]["secret"]["secretName"] == role["metadata"]["name"]

    service = only(objects, "Service")["metadata"]
    monitor = only(objects, "ServiceMonitor")["spec"]
    # As Argo CD does when it tracks by label.
    labels = service["labels"] | {"app.kubernetes.io/instance": "the-application"}
    assert monitor["selector"]["matchLabels"].items() <= labels.items()
    rules = json.dumps(only(objects, "PrometheusRule")["spec"])
    assert re.findall(r'job=\\"(.+?)\\"', rules) == [service["name"]]
    assert "https://example.com/runbook#machineguardfailingopen" in rules


def test_no_alert_misses_a_reconciler_that_is_switched_off(helm):
    def alerts(values):
        (group,) = only(helm.template(EVERYTHING | values), "PrometheusRule")["spec"]["groups"]
        return {rule["alert"] for rule in group["rules"]}

    assert alerts({}) - alerts({"reconciler.enabled": False}) == {"MachineguardReconcilerFailing"}


@pytest.mark.parametrize(("inspect_pods", "listed"), [(True, {"pods"}), (False, set())])
def test_pods_are_listed_everywhere_only_if_wanted_and_events_never(tmp_path, inspect_pods, listed):
    objects = Helm(tmp_path).template({"reconciler.inspectPods": inspect_pods})
    rules = only(objects, "ClusterRole", "reconciler")["rules"]
    resources = {name for rule in rules if "list" in rule["verbs"] for name in rule["resources"]}
    assert resources & {"pods", "events"} == listed
    (container,) = only(objects, "Deployment", "reconciler")["spec"]["template"]["spec"][
        "containers"
    ]
    assert f"--inspect-pods={json.dumps(inspect_pods)}" in container["args"]


def test_the_api_server_accepts_the_options(kube, tmp_path):
    kube.apply(ref("Namespace", RELEASE_NAMESPACE)).check()
    values = EVERYTHING | {"machineApiNamespaces": ["default"], "certificates.mode": "serviceCA"}
    objects = Helm(tmp_path).template(values, "--skip-tests")
    # Server-side apply refuses an unknown field. The operators' kinds are not installed.
    unserved = {obj["kind"] for obj in objects if not kube.apply(obj, dry_run=True).allowed}
    assert unserved == {"PrometheusRule", "ServiceMonitor"}


@pytest.mark.parametrize(
    ("values", "image"),
    [
        ({}, f"example.com/ours@sha256:{'1' * 64}"),
        ({"image.tag": "next"}, "example.com/ours:next"),
        ({"image.digest": f"sha256:{'2' * 64}"}, f"example.com/ours@sha256:{'2' * 64}"),
        ({"image.repository": "example.com/our"}, "example.com/our:9.9.9"),
    ],
)
def test_a_released_charts_digest_holds_until_another_image_is_named(tmp_path, values, image):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    metadata = yaml.safe_load((chart / "Chart.yaml").read_text()) | {"appVersion": "9.9.9"}
    metadata["annotations"]["machineguard.io/image"] = f"example.com/ours@sha256:{'1' * 64}"
    (chart / "Chart.yaml").write_text(yaml.safe_dump(metadata))
    values = {"image.repository": "example.com/ours", "certificates.mode": "serviceCA"} | values
    rendered = Helm(tmp_path).run("template", chart, values=values)
    assert set(re.findall(r'image: "(.*)"', rendered)) == {image}


def test_the_schema_names_a_bad_value(helm):
    bad = {
        "warnonly": True,
        "webhook.replica": 3,
        "webhook.failurePolicy": "ignore",
        "webhook.timeoutSeconds": 31,
        "certificates.mode": None,
        "machineApiNamespaces": ["Capitals"],
        "clusterApi.namespaces": ["team-*"],
        "hypershift.credentials": [{"namespace": "*", "secret": "a"}],
        "tenants.endpoints": ["https://keystone.example.com"],
    }
    with pytest.raises(BedError, match="schema") as refusal:
        helm.template(bad)
    for path in bad:
        assert re.search(rf"\b{path.split('.')[-1]}\b", str(refusal.value))


def chart_docs(*words):
    command = [sys.executable, REPOSITORY / "scripts/chart-docs", *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_schema_and_the_table_are_current():
    done = chart_docs("--check")
    assert done.returncode == 0, done.stderr


def test_a_new_value_must_be_described_and_generated(tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    values = (chart / "values.yaml").read_text()

    (chart / "values.yaml").write_text(f"{values}\nextra: 1\n")
    done = chart_docs(chart)
    assert done.returncode == 2
    assert "extra has no `# -- ` description" in done.stderr

    (chart / "values.yaml").write_text(f"{values}\n# -- One more.\nextra: 1\n")
    assert [chart_docs(chart, *flag).returncode for flag in (["--check"], [], ["--check"])] == [
        1,
        0,
        0,
    ]
    assert "| `extra` | `1` | One more. |" in (chart / "README.md").read_text()
