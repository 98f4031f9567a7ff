"""`serve --demo` needs nothing, and the commands that it prints work as pasted."""

import json
import re
import subprocess

from bed import names, ports
from bed.process import bare_environment, find_tool
from bed.support import HOST, wait_for
from bed.verdict import pairs, parse_findings


def test_the_printed_commands_show_a_denial_and_a_patch(product, tmp_path):
    find_tool("curl")
    address = f"{HOST}:{ports.reserve()}"
    demo = product.daemon("machineguard", "serve", "--demo", "--listen", address)
    commands = wait_for("the tour", lambda: re.findall(r"^curl .*", demo.log, re.MULTILINE))
    assert all(f" https://{address}/" in command for command in commands)

    denial, patch = (
        json.loads(subprocess.check_output(["sh", "-c", command], env=bare_environment(tmp_path)))
        for command in commands
    )
    assert denial["response"]["allowed"] is False
    message = denial["response"]["status"]["message"]
    assert pairs(parse_findings(message.splitlines())) == {
        ("openstack-image-not-found", "spec.providerSpec.value.image"),
        ("openstack-flavor-not-found", "spec.providerSpec.value.flavor"),
    }
    assert 'did you mean "m1.small"?' in message

    assert {step["op"] for step in patch} == {"add"}
    for added in ("machineguard.io", names.INFRA_ID, names.OPENSTACK_SECRET):
        assert added in json.dumps(patch)

    assert demo.stop() == 0
    assert list(product.home.iterdir()) == [], "the throw-away certificate was left behind"
