"""Reads what a program exports, and runs promtool."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bed.kube.helm import RELEASE, RELEASE_NAMESPACE, Helm, only
from bed.process import find_tool
from bed.support import Json

MINUTES = 30  # longer than any alert waits


def promtool(*words: object, stdin: str = "") -> None:
    command = [find_tool("promtool"), *map(str, words)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def as_prometheus_text(openmetrics: str) -> str:
    """promtool reads only the older format, where a counter's HELP and TYPE include `_total`."""
    for counter in re.findall(r"^# TYPE (\w+) counter", openmetrics, re.M):
        openmetrics = re.sub(rf"^(# \w+ {counter}) ", r"\1_total ", openmetrics, flags=re.M)
    return openmetrics


def samples(text: str) -> list[tuple[str, str, float]]:
    """Each one's name, its labels as they are written, and its value."""
    found = re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", text, re.M)
    return [(name, labels, float(value)) for name, labels, value in found]


def families(openmetrics: str) -> dict[str, tuple[str, set[str]]]:
    """The type and the labels of each metric."""
    found = {}
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", as_prometheus_text(openmetrics), re.M):
        written = (
            labels for it, labels, _ in samples(openmetrics) if it in (name, f"{name}_count")
        )
        found[name] = (kind, set(re.findall(r'(\w+)="', " ".join(written))))
    return found


def as_scraped(job: str, before: str, after: str, repeats: int = 0) -> Iterator[Json]:
    """Scrapes a minute apart, with the labels that the Prometheus Operator adds."""
    earlier = {(name, labels): value for name, labels, value in samples(before)}
    for name, labels, value in samples(after):
        all_labels = f'namespace="{RELEASE_NAMESPACE}",job="{job}",{labels}'
        values = f"{earlier.get((name, labels), 0):f} {value:f}" + f" {value:f}" * repeats
        yield {"series": f"{name}{{{all_labels}}}", "values": values}


def assert_firing(folder: Path, metrics: str, expected: dict[str, int]) -> None:
    """If the reconciler goes on exporting `metrics`, the chart's rules fire exactly these alerts.

    `expected` counts them by name. The alert that no webhook is scraped is left out.
    """
    rendered = Helm(folder).template({"monitoring.prometheusRule.enabled": True})
    (folder / "rules.json").write_text(json.dumps(only(rendered, "PrometheusRule")["spec"]))
    firing = 'count by (alertname) (ALERTS{alertstate="firing", alertname!="MachineguardDown"})'
    counts = [{"labels": f'{{alertname="{name}"}}', "value": n} for name, n in expected.items()]
    test = {
        "interval": "1m",
        "input_series": list(as_scraped(f"{RELEASE}-reconciler", metrics, metrics, MINUTES)),
        "promql_expr_test": [{"expr": firing, "eval_time": f"{MINUTES}m", "exp_samples": counts}],
    }
    (folder / "cases.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": [test]}))
    promtool("test", "rules", folder / "cases.json")
