"""The bed starts a stock AWS provider only when it cannot leave loopback.

A script that opens no socket stands in for the provider.
"""

import http.client
import ssl
from dataclasses import replace

import pytest

from bed import manifests, ports
from bed.kube.client import ref
from bed.kube.openshift import set_infrastructure
from bed.stock.launcher import Stock
from bed.stock.programs import CAPA, MAPA
from bed.support import HOST, BedError, wait_for

PROVIDERS = [replace(program, health_flag=None) for program in (CAPA, MAPA)]


@pytest.fixture
def stock(aws_cluster, aws_proxy, tmp_path, monkeypatch):
    for program in PROVIDERS:
        script = tmp_path / program.file
        script.write_text("#!/bin/sh\nenv\necho started\nexec sleep 300\n")
        script.chmod(0o755)
    monkeypatch.setenv("MACHINEGUARD_STOCK_DIR", str(tmp_path))
    launcher = Stock(tmp_path, aws_cluster, aws_proxy)
    yield launcher
    launcher.close()


def assert_refused(stock, reason, **env):
    for program in PROVIDERS:
        with pytest.raises(BedError, match=f"could leave loopback: [^;]*{reason}[^;]*$"):
            stock.start(program, env=env)
        with pytest.raises(BedError, match="never started"):
            stock.controllers[-1].wait()


def test_a_provider_gets_the_gateway_and_nothing_of_the_users(stock, monkeypatch):
    monkeypatch.setenv("AWS_CA_BUNDLE", "bundle.pem")
    monkeypatch.setenv("NO_PROXY", "localhost")
    provider = stock.start(PROVIDERS[0])
    wait_for("the script", lambda: "started" in provider.log)
    assert f"HTTPS_PROXY={stock.gateway.proxy.url}\n" in provider.log
    assert "AWS_CA_BUNDLE" not in provider.log
    assert "NO_PROXY" not in provider.log

    provider.kill()
    provider.env["AWS_CA_BUNDLE"] = "bundle.pem"
    with pytest.raises(BedError, match="AWS_CA_BUNDLE is set"):
        provider.launch()
    assert not provider.running


def test_an_environment_that_leads_round_the_proxy_is_refused(stock, tmp_path):
    closed = f"http://{HOST}:{ports.closed_port()}"
    (tmp_path / "user/.aws").mkdir(parents=True)
    for name, value in (
        ("AWS_CA_BUNDLE", stock.gateway.env["SSL_CERT_FILE"]),
        ("NO_PROXY", "localhost"),
        ("no_proxy", "localhost"),
        ("HTTPS_PROXY", ""),
        ("HTTPS_PROXY", "http://proxy.invalid:3128"),
        ("HTTP_PROXY", ""),
        ("AWS_EC2_METADATA_DISABLED", "false"),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", closed),
        ("AWS_CSM_ENABLED", "true"),
        ("AWS_CONFIG_FILE", "config"),
        ("HOME", str(tmp_path / "user")),
    ):
        assert_refused(stock, name, **{name: value})


def test_a_cluster_that_leads_round_the_proxy_is_refused(stock, kube):
    bundle = {"ca-bundle.pem": ""}
    config = ref("ConfigMap", "kube-cloud-config", "openshift-config-managed", data=bundle)
    keys = "[default]\naws_access_key_id = a\naws_secret_access_key = b\n"
    for reason, obj in (
        ("ca-bundle.pem", config),
        ("Secret a", manifests.secret("a", {"credentials": f"{keys}credential_process=true"})),
        ("Secret b", manifests.secret("b", {"aws_access_key_id": "a\ncsm_enabled = true"})),
    ):
        kube.create(obj).check()
        assert_refused(stock, reason)
        kube.delete(obj).check()

    set_infrastructure(kube, "AWS", service_endpoints={"ec2": "https://ec2.invalid"})
    assert_refused(stock, "endpoint for ec2")

    closed = f"https://{HOST}:{ports.closed_port()}"
    set_infrastructure(kube, "AWS", service_endpoints={"ec2": closed})
    kube.create(manifests.secret("plain", {"credentials": keys})).check()
    assert all(stock.start(program).running for program in PROVIDERS)


def test_the_gateway_answers_for_aws_and_for_no_other_name(stock, aws_proxy):
    trust = ssl.create_default_context(cafile=stock.gateway.env["SSL_CERT_FILE"])

    def status_through_gateway(name):
        connection = http.client.HTTPSConnection(HOST, stock.gateway.proxy.port, context=trust)
        connection.set_tunnel(name, 443)
        try:
            connection.request("GET", "/moto-api/")
            return connection.getresponse().status
        finally:
            connection.close()

    assert status_through_gateway("ec2.us-east-1.amazonaws.com") == 200
    assert status_through_gateway("sts.amazonaws.com") == 200
    with pytest.raises(OSError, match="403 loopback only"):
        status_through_gateway("ec2.us-east-1.amazonaws.com.invalid")
    assert len(aws_proxy.requests) == 2
