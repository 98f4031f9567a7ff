"""The dashboard, the alerts and the manual, against what the running programs export."""

import json
import re
from contextlib import closing

from bed import reconciling
from bed.kube.helm import CHART, RELEASE, RELEASE_NAMESPACE, Helm, only
from bed.kube.webhooks import KINDS
from bed.launcher import Launcher
from bed.manifests import machine, machine_set
from bed.manual import Page
from bed.prometheus import as_prometheus_text, as_scraped, families, promtool, samples
from bed.proxy import faults
from bed.support import wait_for
from bed.tenant_machines import add_machine, capa_tags

DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
UNKNOWN_AMI = {"id": "ami-0123456789abcdef0"}
FAIL_OPEN = "apiserver_admission_webhook_fail_open_count"


def documented():
    """By heading: the type and the labels of each metric."""
    sections = re.split(r"^## (.*)$", Page("docs/reference/metrics.md").text, flags=re.M)[1:]
    row = re.compile(r"^\| `(machineguard_\w+)` \| (\w+) \|(.*?)\|", re.M)
    return {
        heading: {
            name: (kind, set(re.findall(r"`(\w+)`", labels)))
            for name, kind, labels in row.findall(text)
        }
        for heading, text in zip(sections[::2], sections[1::2], strict=True)
    }


def queries():
    """Each query of the dashboard as Grafana would send it, with the labels in its legend."""
    for target in (target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])):
        query = target["expr"].replace("$namespace", RELEASE_NAMESPACE)
        legend = re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])
        yield query.replace("$__rate_interval", "2m"), legend


def gives_data(query, legend):
    """A case for promtool: some series is a number, and has each label that the legend shows."""
    numbers = f"({query}) > -Inf"
    for label in legend:
        numbers += f' and label_replace({query}, "{label}", "unset", "{label}", "")'
    expected = [{"labels": "{}", "value": 1}]
    return {"expr": f"group({numbers})", "eval_time": "1m", "exp_samples": expected}


def tenant_metrics(tenant, scene, aws_proxy, tmp_path, pki):
    """What the webhook and the reconciler export about a tenant that has every kind of fault."""
    kube = tenant.kube
    tenant.store(tenant.template("bad", ami=UNKNOWN_AMI), tenant.deployment(template="bad"))
    add_machine(tenant, "lost", provider_id="aws:///us-east-1a/i-0123456789abcdef0")
    scene.instance("leaked", capa_tags("demo", f"{tenant.namespace}/leaked"))
    with closing(Launcher(tmp_path, pki, patient=True)) as product:
        product.kube, product.env["AWS_ENDPOINT_URL"] = kube, aws_proxy.url
        server = product.serve(*tenant.flags, register=False)
        server.validate(tenant.deployment(template="bad"))
        daemon = reconciling.start(product, kube, *tenant.flags)
        jobs = ("tenant-audit", "tenant-orphans")
        wait_for("their passes", lambda: all(reconciling.passes(daemon, job) for job in jobs))
        return server.metrics(), daemon.metrics()


def test_both_programs_export_what_is_built_on_them(
    request, aws_guard, aws_proxy, product, kube, tmp_path, pki, subtests
):
    # A series with labels appears with its first event, so this plays one of each.
    before = aws_guard.metrics()
    refusal = faults.aws_error("UnauthorizedOperation", 403)
    aws_proxy.inject(refusal, lambda request: request.action == "GetInstanceProfile")
    aws_guard.post("/validate", "not a review")
    kube.create(machine_set("aws", credentialsSecret={"name": "missing"}), dry_run=True)
    broken = machine_set("aws", ami=UNKNOWN_AMI)
    wait_for("a denial", lambda: kube.create(broken, dry_run=True).denials)
    wait_for("a refused look-up", lambda: aws_guard.metric("machineguard_query_not_permitted"))
    lenient = product.serve("--warn-only", register=False)
    lenient.validate(broken)
    lowered = re.findall(r"^.*would_be_denied=.*\n", lenient.metrics(), re.M)
    findings = "# TYPE machineguard_findings counter\n"
    webhook = aws_guard.metrics().replace(findings, findings + "".join(lowered))

    aws_guard.kill()
    fail_open = [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Ignore"}]
    for configuration in (obj for kind in KINDS.values() for obj in kube.items(kind)):
        kube.patch(configuration, fail_open).check()
    wait_for("the broken MachineSet to slip through", lambda: kube.create(broken).allowed)
    failed_open = "\n".join(re.findall(rf"^{FAIL_OPEN}.*", kube.server.metrics(), re.M))

    kube.create(machine("aws", role="master")).check()
    daemon = reconciling.start(product, kube, "--actuator=standby", "--protect-images")
    jobs = ("audit", "diagnose", "orphans", "protect")
    wait_for("a pass of each job", lambda: all(reconciling.passes(daemon, job) for job in jobs))
    reconciler = daemon.metrics()
    # Only now, or `product` would be wired to the management cluster.
    tenant, scene = map(request.getfixturevalue, ("aws_tenant", "aws_scene"))
    of_tenants = tenant_metrics(tenant, scene, aws_proxy, tmp_path, pki)

    with subtests.test("the manual lists exactly these metrics, types and labels"):
        manual = documented()
        shared = manual["Both programs"]
        assert families(webhook + of_tenants[0]) == shared | manual["The admission server"]
        assert families(reconciler + of_tenants[1]) == shared | manual["The reconciler"]

    with subtests.test("they follow Prometheus's conventions, and keep clear of its own labels"):
        for text in (webhook, reconciler, *of_tenants):
            promtool("check", "metrics", stdin=as_prometheus_text(text))
            # OpenShift overwrites these, whatever a ServiceMonitor says.
            assert not re.search(r'[{,](namespace|job|instance|pod|service|container)="', text)

    with subtests.test("the alerts use no other"):
        used = set(re.findall(r"machineguard_\w+", (CHART / "files/alerts.yaml").read_text()))
        assert used <= {name for name, _, _ in samples(webhook + reconciler + of_tenants[1])}

    with subtests.test("each query of the dashboard gives data"):
        series = [
            *as_scraped(f"{RELEASE}-webhook", before, webhook),
            *as_scraped(f"{RELEASE}-reconciler", "", reconciler),
            *as_scraped("apiserver", "", failed_open),
        ]
        cases = [gives_data(query, legend) for query, legend in queries()]
        metric, label = re.fullmatch(
            r"label_values\((\w+), (\w+)\)", DASHBOARD["templating"]["list"][1]["query"]
        ).groups()
        cases.append(gives_data(metric, [label]))
        test = {"interval": "1m", "input_series": series, "promql_expr_test": cases}
        (tmp_path / "cases.json").write_text(json.dumps({"tests": [test]}))
        promtool("test", "rules", tmp_path / "cases.json")


def test_the_dashboard_names_sections_of_the_runbook():
    named = re.findall(r"Runbook: (\w+)", json.dumps(DASHBOARD))
    assert named
    assert {alert.lower() for alert in named} <= Page("docs/runbook.md").anchors()


def test_the_sidecar_gets_the_dashboard_unchanged(tmp_path):
    values = {"monitoring.dashboard.enabled": True, "monitoring.dashboard.namespace": "grafana"}
    config_map = only(Helm(tmp_path).template(values), "ConfigMap")
    assert config_map["metadata"]["namespace"] == "grafana"
    assert config_map["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(config_map["data"]["machineguard.json"]) == DASHBOARD
