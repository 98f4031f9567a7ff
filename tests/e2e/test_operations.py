"""The server as an operator meets it: start, shutdown, limits, certificates and metrics."""

import json
import os
import re
import signal
import socket
import ssl
import subprocess
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from http.client import HTTPSConnection
from itertools import takewhile
from pathlib import Path

import pytest

from bed import ports
from bed.aws import amis
from bed.certificates import TRADITIONAL, issue
from bed.manifests import SET_SPEC, machine, machine_set
from bed.pki import Pki
from bed.process import bare_environment, find_tool
from bed.proxy.faults import aws_error
from bed.review import admission_review
from bed.support import HOST, TESTS, wait_for
from bed.verdict import assert_admitted, assert_denied

PATIENCE = 60  # seconds; only a failing test waits this long
BOM = b"\xef\xbb\xbf"
REVIEW = json.dumps(admission_review(machine("aws"))).encode()
NO_AMI = ("aws-ami-not-found", f"{SET_SPEC}.ami.id")
EXPIRY = "machineguard_certificate_expiry_timestamp_seconds"


@pytest.fixture
def own_pki(tmp_path):
    """One whose files a test may overwrite."""
    return Pki(tmp_path / "pki")


def trusting(server):
    return ssl.create_default_context(cafile=server.pki.ca)


def connect(server, context=None):
    context = context or trusting(server)
    return closing(HTTPSConnection(HOST, server.port, timeout=PATIENCE, context=context))


def ask(connection):
    connection.request("POST", "/mutate", REVIEW)
    response = connection.getresponse()
    assert json.load(response)["response"]["allowed"]
    return response


def install(pki, identity):
    pki.cert.write_bytes(identity.certificate_pem())
    pki.key.write_bytes(identity.key_pem())


def test_sigterm_drains_and_then_finishes_what_is_in_flight(product):
    server = product.serve("--offline", "--shutdown-delay", "4s")
    with connect(server) as pooled, connect(server) as idle, connect(server) as in_flight:
        assert not ask(pooled).will_close
        ask(idle)
        in_flight.request("POST", "/mutate", REVIEW[:10], {"Content-Length": str(len(REVIEW))})

        server.signal(signal.SIGTERM)
        wait_for("readiness to fail", lambda: server.admin("/readyz").text == "stopping\n")
        assert ask(pooled).will_close, "the client is not told to move to another replica"
        ask(pooled)  # on a new connection

        wait_for("the listener to close", lambda: not ports.is_listening(server.port))
        assert idle.sock.recv(1) == b""
        assert server.admin("/healthz").ok
        in_flight.send(REVIEW[10:])
        assert json.load(in_flight.getresponse())["response"]["allowed"]
    assert server.wait() == 0


def test_stalled_clients_are_dropped_while_others_are_served(product, subtests):
    server = product.serve("--offline")
    with ExitStack() as stack:

        def stall(sent, protocol=None):
            client = socket.create_connection((HOST, server.port), PATIENCE)
            if protocol:
                context = trusting(server)
                context.set_alpn_protocols([protocol])
                client = context.wrap_socket(client, server_hostname=HOST)
            stack.enter_context(client).sendall(sent)
            return client

        start = b"POST /mutate HTTP/1.1\r\nHost: localhost\r\n"
        stalled = {
            "silent": stall(b""),
            "half a handshake": stall(b"\x16\x03\x01\x02\x00\x01"),
            "no request": stall(b"", "http/1.1"),
            "half the headers": stall(start, "http/1.1"),
            "half the body": stall(start + b"Content-Length: 9\r\n\r\n{", "http/1.1"),
            "only the HTTP/2 preface": stall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "h2"),
        }
        healthy = stack.enter_context(connect(server))
        ask(healthy)

        for name, client in stalled.items():
            with subtests.test(name), suppress(ConnectionResetError):
                received = client.makefile("rb").read()  # times out unless the server closes
                assert received.startswith(b"HTTP/1.1 408") == (name == "half the body")
        ask(healthy)  # its connection, as old as theirs, was kept


def test_only_the_client_ca_s_clients_are_served(product, pki, own_pki, tmp_path, subtests):
    server = product.serve("--offline", "--tls-client-ca", own_pki.ca)

    def ask_as(identity):
        context = trusting(server)
        if identity:
            file = tmp_path / "client.pem"
            file.write_bytes(identity.certificate_pem() + identity.key_pem())
            context.load_cert_chain(file)
        with connect(server, context) as connection:
            ask(connection)

    refused = {
        "none": None,
        "another CA's": issue(pki, client=True),
        "a server's": issue(own_pki),
        "expired": issue(own_pki, client=True, expires=datetime.now(UTC) - timedelta(days=1)),
    }
    for name, identity in refused.items():
        with subtests.test(name), pytest.raises((ssl.SSLError, ConnectionError)):
            ask_as(identity)
    ask_as(issue(own_pki, client=True))
    errors = "machineguard_tls_handshake_errors_total"
    wait_for("each refusal to be counted", lambda: server.metric(errors) == len(refused))


def test_an_expired_certificate_fails_readiness_until_it_is_replaced(product, own_pki):
    server = product.serve("--offline", pki=own_pki)
    server.stop()
    now = datetime.now(UTC).replace(microsecond=0)
    yesterday, tomorrow = now - timedelta(days=1), now + timedelta(days=1)

    install(own_pki, issue(own_pki, expires=yesterday))
    server.start(lambda: server.admin("/readyz").text == "the serving certificate has expired\n")
    assert (server.admin("/readyz").status, server.admin("/healthz").status) == (503, 200)
    assert server.metric(EXPIRY) == yesterday.timestamp()
    assert "near or past its expiry" in server.log

    install(own_pki, issue(own_pki, expires=tomorrow))
    wait_for("readiness", lambda: server.admin("/readyz").ok)
    assert server.metric(EXPIRY) == tomorrow.timestamp()


def test_a_certificate_outside_its_dates_replaces_no_good_one(product, own_pki):
    server = product.serve("--offline", pki=own_pki)
    serving = server.metric(EXPIRY)
    now = datetime.now(UTC).replace(microsecond=0)
    failing = "machineguard_certificate_reload_failing"
    good = own_pki.cert.read_bytes(), own_pki.key.read_bytes()

    # Each is valid for the 365 days before it expires.
    for cause, days in {"expired at": -1, "is not valid until": 366}.items():
        install(own_pki, issue(own_pki, expires=now + timedelta(days=days)))
        wait_for("the refusal", lambda cause=cause: cause in server.log)
        assert (server.metric(failing), server.metric(EXPIRY)) == (1, serving)
        assert server.admin("/readyz").ok
        assert server.mutate(machine("aws")).allowed
        own_pki.cert.write_bytes(good[0])
        own_pki.key.write_bytes(good[1])
        wait_for("the alarm to end", lambda: not server.metric(failing))

    server.stop()
    install(own_pki, issue(own_pki, expires=now + timedelta(days=366)))
    server.start(lambda: "is not valid yet" in server.admin("/readyz").text)
    assert server.admin("/readyz").status == 503


def test_a_certificate_is_taken_up_when_its_time_comes(product, own_pki):
    server = product.serve("--offline", pki=own_pki)
    starts = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=3)
    expires = starts + timedelta(days=365)
    install(own_pki, issue(own_pki, expires=expires))
    wait_for("the new certificate", lambda: server.metric(EXPIRY) == expires.timestamp())
    assert datetime.now(UTC) >= starts


def test_unusable_certificate_files_are_refused_at_start(product, pki, tmp_path, subtests):
    identity = issue(pki)
    cert, key, ca = "--tls-cert", "--tls-key", "--tls-client-ca"
    good = {cert: identity.certificate_pem(), key: identity.key_pem(), ca: pki.ca.read_bytes()}
    no_certificate = "file holds no valid PEM certificate"
    no_key = "--tls-key file holds no valid PEM private key"
    cases = {
        "missing": ({key: None}, "missing--tls-key: No such file"),
        "empty": ({cert: b""}, f"--tls-cert {no_certificate}"),
        "DER": ({cert: identity.certificate_der()}, f"--tls-cert {no_certificate}"),
        "swapped": ({cert: good[key], key: good[cert]}, f"--tls-cert {no_certificate}"),
        "truncated key": ({key: good[key][:-40]}, no_key),
        "key on one line": ({key: good[key].replace(b"\n", b" ")}, no_key),
        "encrypted PKCS 8": ({key: identity.key_pem(password=b"x")}, "is encrypted"),
        "encrypted SEC 1": ({key: identity.key_pem(TRADITIONAL, b"x")}, "is encrypted"),
        "another key": ({key: issue(pki).key_pem()}, "is not the key of the first certificate"),
        "CA first": ({cert: good[ca] + good[cert]}, "is not the key of the first certificate"),
        "key as client CA": ({ca: good[key]}, f"--tls-client-ca {no_certificate}"),
    }
    for name, (changes, expected) in cases.items():
        words = ["--listen", f"{HOST}:0", "--admin-listen", f"{HOST}:0"]
        for flag, content in (good | changes).items():
            path = tmp_path / (name + flag)
            if content is not None:
                path.write_bytes(content)
            words += [flag, path]
        with subtests.test(name):
            run = product.run("serve", "--offline", *words)
            assert run.returncode == 2
            assert expected in run.stderr
            assert good[key].decode().splitlines()[1] not in run.stdout + run.stderr


def test_key_files_are_read_as_people_save_them(product, own_pki, subtests):
    ec, rsa, ca = issue(own_pki), issue(own_pki, use_rsa=True), own_pki.ca.read_bytes()
    cert, key = ec.certificate_pem(), ec.key_pem()
    curve = b"-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n"
    cases = {
        "RSA, PKCS 8": (rsa.certificate_pem(), rsa.key_pem()),
        "RSA, PKCS 1": (rsa.certificate_pem(), rsa.key_pem(TRADITIONAL)),
        "from openssl ecparam": (cert, curve + ec.key_pem(TRADITIONAL)),
        "from openssl pkcs12": [b"Bag Attributes\n  friendlyName: x\n" + f for f in (cert, key)],
        "CRLF and BOM": [BOM + file.replace(b"\n", b"\r\n") for file in (cert, key)],
        "no final newline": (cert.rstrip(), key.rstrip()),
        "key, then chain": [key + cert + ca] * 2,
        "chain, then key, each with a BOM": [BOM + cert + BOM + ca + BOM + key] * 2,
    }
    for name, (cert_file, key_file) in cases.items():
        own_pki.cert.write_bytes(cert_file)
        own_pki.key.write_bytes(key_file)
        with subtests.test(name), connect(product.serve("--offline", pki=own_pki)) as connection:
            ask(connection)


def test_metrics_count_what_happened_under_bounded_labels(aws_guard, aws_proxy):
    for _ in range(2):
        assert_admitted(aws_guard.validate(machine_set("aws")))
    assert_denied(aws_guard.validate(machine_set("aws", ami={"id": amis.MISSING})), {NO_AMI})
    aws_proxy.inject(aws_error("RequestLimitExceeded", 503), action="DescribeImages")
    unknown = aws_guard.validate(machine_set("aws", ami={"id": amis.X86_64_NEWER}))
    assert_admitted(unknown, {("fact-unknown", NO_AMI[1])})

    def count(name, **labels):
        return aws_guard.metric(f"machineguard_{name}", **labels)

    review = {"endpoint": "validate", "kind": "MachineSet", "operation": "CREATE"}
    verdicts = {"allowed": 2, "denied": 1, "warned": 1}
    assert {v: count("reviews_total", verdict=v, **review) for v in verdicts} == verdicts
    assert count("findings_total", rule=NO_AMI[0], action="deny") == 1
    assert count("review_duration_seconds_count", endpoint="validate") == 4
    assert count("cloud_query_duration_seconds_count", platform="AWS", result="ok") > 0
    assert count("cache_hits_total") > 0
    assert count("cache_misses_total") > 0
    assert count("unknown_facts_total") == 1

    chosen = "chosen-by-the-caller"
    aws_proxy.heal()
    aws_guard.validate(machine_set("aws", chosen, instanceType=chosen, **{chosen: 1}), user=chosen)
    aws_guard.validate(machine_set("aws") | {"kind": chosen})
    assert aws_guard.post(f"/{chosen}", REVIEW).status == 404
    assert aws_guard.post(f"/validate?{chosen}", chosen).status == 400
    assert (count("reviews_total", kind="other"), count("request_errors_total", code="400")) == (
        1,
        1,
    )
    assert chosen not in aws_guard.metrics()
    assert set(re.findall(r'(\w+)="', aws_guard.metrics())) == {
        *("endpoint", "kind", "operation", "verdict", "rule", "action", "code"),
        *("platform", "query", "result", "cause", "state", "le"),
        *("resource", "watched_namespace", "port"),
    }


def test_every_flag_has_a_variable(product):
    options = re.split(r"^ +(?:-\w, )?--", product.run("serve", "--help").stdout, flags=re.M)[1:]
    described = {option.split()[0]: option for option in options}
    assert {"listen", "kubeconfig", "help"} <= set(described)
    del described["help"]
    for flag, text in described.items():
        assert f"MACHINEGUARD_{flag.upper().replace('-', '_')}=" in text

    server = product.serve(env={"MACHINEGUARD_OFFLINE": "true", "MACHINEGUARD_WARN_ONLY": "true"})
    result = server.validate(machine_set("aws", instanceType=""))
    assert result.allowed
    assert f"{SET_SPEC}.instanceType" in {finding.field for finding in result.warnings}


def test_it_waits_for_an_api_server_that_is_down(aws_guard, kube, control_plane):
    aws_guard.stop()
    control_plane.apiserver.kill()
    aws_guard.start(lambda: "waiting for the cluster" in aws_guard.log)
    assert (aws_guard.admin("/healthz").status, aws_guard.admin("/readyz").status) == (200, 503)

    control_plane.start()
    wait_for("readiness", lambda: aws_guard.admin("/readyz").ok, PATIENCE)
    assert_denied(kube.create(machine_set("aws", ami={"id": amis.MISSING})), {NO_AMI})


def test_the_playground_does_what_it_prints_and_cleans_up(openstack_bed, tmp_path):
    for tool in ("kube-apiserver", "etcd", "kubectl"):
        find_tool(tool)
    with subprocess.Popen(
        [TESTS / "playground", "--no-build"],
        env=os.environ | {"MACHINEGUARD_OPENSTACK_DIR": str(openstack_bed.dir)},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as playground:
        try:
            printed = "".join(takewhile(lambda line: "is ready" not in line, playground.stdout))
            tour = printed[printed.index("# KUBECONFIG=") :]
            pasted = subprocess.run(
                ["bash", "-c", tour],
                env=bare_environment(tmp_path),
                capture_output=True,
                text=True,
                check=True,
            )
        finally:
            os.killpg(playground.pid, signal.SIGINT)  # as Ctrl-C does
        assert playground.wait() == 0

    assert re.findall(r"\[([a-z-]+)\] spec", pasted.stderr) == [
        *("openstack-flavor-not-found", "openstack-image-not-found", "control-plane-boot-edit"),
        *("aws-ami-not-found", "aws-instance-type-not-found", "control-plane-boot-edit"),
    ]
    created = re.findall(r"/(\S+) created", pasted.stdout)
    assert created == ["openstack-good", "openstack-new-image", "aws-good"]
    for shown in ("machineguard.io/guarded", "1 denial", "machineguard_findings_total{"):
        assert shown in pasted.stdout

    assert not Path(re.search("KUBECONFIG=(.*)", tour)[1]).parent.exists()
    with pytest.raises(ProcessLookupError):
        os.killpg(playground.pid, 0)
