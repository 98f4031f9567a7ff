"""What works with kubectl works with machineguard."""

import base64
import copy
import json
import socket
import socketserver
import struct
from contextlib import closing

import pytest

from bed.proxy.listener import Listener, splice
from bed.support import HOST


@pytest.fixture
def config(aws_cluster):
    return json.loads(aws_cluster.kubeconfig.read_text())


@pytest.fixture
def check(product, tmp_path):
    def run(config, **env):
        path = tmp_path / "kubeconfig"
        path.write_text(json.dumps(config))
        return product.run("check", "--kubeconfig", path, env=env)

    return run


def cluster(config):
    return config["clusters"][0]["cluster"]


def test_files_that_kubectl_takes_are_taken(config, check, kube, tmp_path, subtests):
    (tmp_path / "token").write_text(config["users"][0]["user"]["token"] + "\n")
    wrapped = base64.encodebytes(kube.server.ca.read_bytes()).decode()
    (tmp_path / "ca.crt").write_bytes(kube.server.ca.read_bytes())
    edits = {
        "a token's file with a line end": lambda it: it["users"][0].update(
            user={"tokenFile": "token"}
        ),
        "an unused context without a cluster": lambda it: it["contexts"].append(
            {"name": "other", "context": {"user": "bed"}}
        ),
        "wrapped base64, and an empty field": lambda it: cluster(it).update(
            {"certificate-authority": "", "certificate-authority-data": wrapped}
        ),
        "a relative path": lambda it: cluster(it).update({"certificate-authority": "ca.crt"}),
    }
    for title, edit in edits.items():
        with subtests.test(title):
            edited = copy.deepcopy(config)
            edit(edited)
            run = check(edited)
            assert run.returncode == 0, run.stderr


def test_only_proxy_url_sends_a_loopback_server_through_a_proxy(config, check, connect_proxy):
    run = check(config, HTTPS_PROXY=f"{HOST}:{connect_proxy.port}", NO_PROXY="a,")
    assert (run.returncode, connect_proxy.targets) == (0, []), run.stderr

    cluster(config)["proxy-url"] = connect_proxy.url
    run = check(config, NO_PROXY=f",{HOST}")
    assert run.returncode == 0, run.stderr
    assert set(connect_proxy.targets) == {cluster(config)["server"].removeprefix("https://")}


def test_a_socks5_proxy_is_used(config, check):
    reached = set()

    class Socks5(socketserver.StreamRequestHandler):
        def handle(self):
            if not (greeting := self.rfile.read(2)):  # the listener's own, as it closes
                return
            self.rfile.read(greeting[1])
            self.wfile.write(b"\x05\x00")
            address, port = struct.unpack("!4x4sH", self.rfile.read(10))
            reached.add(f"https://{socket.inet_ntoa(address)}:{port}")
            with socket.create_connection((HOST, port)) as upstream:
                self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
                splice(self.connection, upstream)

    with closing(Listener(Socks5)) as proxy:
        cluster(config)["proxy-url"] = f"socks5://{HOST}:{proxy.port}"
        run = check(config)
    assert (run.returncode, reached) == (0, {cluster(config)["server"]}), run.stderr


def test_an_expired_login_is_called_that(config, check, product, tmp_path):
    config["users"][0]["user"]["token"] = "sha256~expired"
    for run in (check(config), product.run("probe", "--kubeconfig", tmp_path / "kubeconfig")):
        assert run.returncode == 2
        assert "log in again" in run.stderr
        assert "Status {" not in run.stderr
        assert "--offline" not in run.stderr
