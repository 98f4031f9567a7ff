"""The chart's alerts, against promtool and the runbook."""

import re

import yaml

from bed.kube.helm import CHART
from bed.manual import Page
from bed.prometheus import promtool
from bed.support import TESTS

ALERTS = CHART / "files/alerts.yaml"
CASES = TESTS / "alerts.yaml"


def test_the_alerts_fire_when_they_should():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", CASES)


def test_each_alert_has_a_case_and_a_runbook_section():
    (group,) = yaml.safe_load(ALERTS.read_text())["groups"]
    alerts = {rule["alert"] for rule in group["rules"]}
    assert set(re.findall(r"^## (Machineguard\w+)$", Page("docs/runbook.md").text, re.M)) == alerts
    assert set(re.findall(r'ALERTS\{alertname="(\w+)"', CASES.read_text())) == alerts
