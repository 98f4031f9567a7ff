"""The server as an HTTP peer and as a process: bad input, deadlines, logs and shutdown."""

import json
import signal
import socket
import subprocess
from functools import partial

from bed import ports
from bed.manifests import MACHINE_SPEC, SET_SPEC, machine, machine_set
from bed.process import bare_environment, find_tool
from bed.proxy import faults
from bed.review import admission_review, read_answer
from bed.support import HOST, wait_for
from bed.verdict import assert_admitted, assert_denied, with_whole_denial

ROUTES = ("/mutate", "/validate")
LIMIT = 8 * 1024 * 1024
NO_IMAGE = ("openstack-image-not-found", f"{SET_SPEC}.image")


def test_a_body_that_is_no_review_gets_400_with_the_cause(openstack_guard, subtests):
    review = admission_review(machine("openstack"))
    anonymous = {key: value for key, value in review["request"].items() if key != "uid"}
    bodies = {
        "empty": (b"", "EOF"),
        "not JSON": (b"kind: AdmissionReview", "line 1 column"),
        "cut short": (json.dumps(review)[:-9], "EOF"),
        "not UTF-8": (b'{"kind": "\xff"}', "line 1 column"),
        "no request": (review | {"request": None}, "request"),
        "no UID": (review | {"request": anonymous}, "uid"),
        "another kind": (review | {"kind": "ConversionReview"}, "ConversionReview"),
        "another version": (review | {"apiVersion": "admission.k8s.io/v2"}, "admission.k8s.io/v2"),
    }
    for route in ROUTES:
        for title, (body, cause) in bodies.items():
            with subtests.test(f"{route}: {title}"):
                response = openstack_guard.post(route, body)
                assert response.status == 400
                assert cause in response.text
    assert_admitted(openstack_guard.validate(machine("openstack")))


def test_a_body_over_8_mib_gets_413(openstack_guard):
    body = json.dumps(admission_review(machine("openstack")))
    for route in ROUTES:
        assert openstack_guard.post(route, body.ljust(LIMIT)).status == 200
        assert openstack_guard.post(route, body.ljust(LIMIT + 1)).status == 413


def test_an_object_that_does_not_parse_is_denied_with_its_field(openstack_guard, kube):
    # The schema would stop this one first. `validate` checks the answer's UID.
    mislabelled = machine_set("openstack")
    mislabelled["spec"]["template"]["metadata"]["labels"]["ssd"] = False
    fault = ("object-malformed", "spec.template.metadata.labels.ssd")
    assert_denied(openstack_guard.validate(mislabelled), {fault})

    result = kube.create(machine("openstack", trunk="yes"))
    assert_denied(result, {("provider-spec-malformed", f"{MACHINE_SPEC}.trunk")})


def test_both_versions_of_http_are_served(openstack_guard, tmp_path):
    review = admission_review(machine_set("openstack", image="gone"))

    def send(version):
        words = [find_tool("curl"), "--silent", "--show-error", f"--http{version}"]
        words += ["--cacert", openstack_guard.pki.ca, "--write-out", "\n%{http_version}"]
        words += ["--header", "Content-Type: application/json", "--data", json.dumps(review)]
        printed = subprocess.check_output(
            [*words, f"{openstack_guard.url}/validate"], env=bare_environment(tmp_path), text=True
        )
        answer, _, spoken = printed.rpartition("\n")
        assert spoken == version
        return read_answer(review, json.loads(answer))

    for version in ("1.1", "2"):
        assert_denied(with_whole_denial(partial(send, version)), {NO_IMAGE})


def test_a_hung_cloud_is_waited_for_only_within_the_callers_timeout(
    openstack_guard, openstack_front, kube
):
    openstack_front.inject(faults.hang())
    # Below the server's own deadline. The API server would fail a late answer.
    openstack_guard.webhooks.timeout = 2
    openstack_guard.webhooks.register()
    result = kube.create(machine_set("openstack", image="gone"))
    assert_admitted(result, warnings={("fact-unknown", f"{SET_SPEC}.image")})

    assert openstack_guard.admin("/healthz").status == 200
    assert openstack_guard.admin("/readyz").status == 200


def test_without_its_cluster_it_is_alive_but_not_ready(openstack_cluster, product, kube, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(kube.kubeconfig.read_text())
    server = product.serve("--kubeconfig", kubeconfig, register=False)
    server.stop()

    nowhere = f"https://{HOST}:{ports.closed_port()}"
    kubeconfig.write_text(kubeconfig.read_text().replace(kube.server.url, nowhere))
    server.start(lambda: server.admin("/healthz").ok)
    wait_for("the first attempt to fail", lambda: "waiting for the cluster" in server.log)
    assert server.admin("/readyz").status == 503
    assert server.stop() == 0


def test_a_verdict_is_logged_as_json_and_no_secret_is(openstack_guard, openstack):
    workers = machine_set("openstack", image="gone")
    review = admission_review(workers, user="alice")
    assert_denied(openstack_guard.review("/validate", review), {NO_IMAGE})
    assert openstack_guard.stop() == 0

    log = openstack_guard.log
    assert len(openstack_guard.records()) == len(log.splitlines())
    [line] = [line for line in log.splitlines() if review["request"]["uid"] in line]
    for fact in (workers["metadata"]["name"], "alice", NO_IMAGE[0]):
        assert fact in line
    assert openstack.cloud()["auth"]["password"] not in log


def test_shutdown_finishes_the_request_in_flight(openstack_guard, openstack_front, kube):
    def refuses_connections():
        with socket.socket() as probe:
            return probe.connect_ex((HOST, openstack_guard.port)) != 0

    def terminate_first(request, forward):
        openstack_guard.signal(signal.SIGTERM)
        wait_for("the listener to close", refuses_connections)
        return forward(request)

    kube.create(machine_set("openstack")).check()  # logs in, so that little is left to ask
    rule = openstack_front.inject(terminate_first, service="glance", times=1)
    assert_denied(kube.create(machine_set("openstack", image="gone")), {NO_IMAGE})
    assert rule.hits == 1
    assert openstack_guard.wait() == 0


def test_during_the_shutdown_delay_it_is_unready_but_answers(openstack_cluster, product, kube):
    server = product.serve("--shutdown-delay", "5m")
    server.signal(signal.SIGTERM)
    wait_for("readiness to be withdrawn", lambda: server.admin("/readyz").status == 503)
    assert server.admin("/healthz").status == 200
    assert_denied(kube.create(machine_set("openstack", image="gone")), {NO_IMAGE})
