"""The chart's alerts, against promtool, the runbook and a running server."""

import re
import subprocess

import yaml

from bed import reconciling
from bed.kube.helm import CHART
from bed.manifests import machine_set
from bed.process import find_tool
from bed.support import REPOSITORY, TESTS, wait_for

ALERTS = CHART / "files/alerts.yaml"
CASES = TESTS / "alerts.yaml"


def promtool(*words, stdin=""):
    command = [find_tool("promtool"), *words]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def as_prometheus_text(openmetrics):
    """promtool reads only the older format, where a counter's HELP and TYPE include `_total`."""
    for counter in re.findall(r"^# TYPE (\w+) counter", openmetrics, re.M):
        openmetrics = re.sub(rf"^(# \w+ {counter}) ", r"\1_total ", openmetrics, flags=re.M)
    return openmetrics


def test_the_alerts_fire_when_they_should():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", CASES)


def test_each_alert_has_a_case_and_a_runbook_section():
    (group,) = yaml.safe_load(ALERTS.read_text())["groups"]
    alerts = {rule["alert"] for rule in group["rules"]}
    runbook = (REPOSITORY / "docs/runbook.md").read_text()
    assert set(re.findall(r"^## (Machineguard\w+)$", runbook, re.M)) == alerts
    assert set(re.findall(r'ALERTS\{alertname="(\w+)"', CASES.read_text())) == alerts


def test_a_server_exports_the_metrics_of_the_alerts_and_the_manual(aws_guard, product, kube):
    # A series with labels appears with its first event.
    aws_guard.post("/validate", "not a review")
    kube.create(machine_set("aws"), dry_run=True)
    kube.create(machine_set("aws", credentialsSecret={"name": "missing"}), dry_run=True)
    wait_for("a cloud query", lambda: "cloud_query_duration_seconds_count" in aws_guard.metrics())

    metrics = as_prometheus_text(aws_guard.metrics())
    promtool("check", "metrics", stdin=metrics)
    kube.create(machine_set("aws")).check()
    reconciler = reconciling.start(product, kube)
    wait_for(
        "a pass", lambda: all(reconciling.passes(reconciler, job) for job in ("audit", "diagnose"))
    )
    used = set(re.findall(r"machineguard_\w+", ALERTS.read_text()))
    assert used <= set(re.findall(r"^\w+", metrics + reconciler.metrics(), re.M))
    manual = (REPOSITORY / "docs/how-to/install.md").read_text()
    documented = set(re.findall(r"^\| `(machineguard_\w+)`", manual, re.M))
    assert set(re.findall(r"^# TYPE (\w+)", metrics, re.M)) <= documented
