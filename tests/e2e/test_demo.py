"""Both demos need nothing, and the commands that `serve --demo` prints work as pasted."""

import json
import re
import subprocess

from bed import names, ports
from bed.process import bare_environment, find_tool
from bed.support import HOST, wait_for
from bed.verdict import pairs, parse_findings


def test_the_demo_tells_the_three_incidents_in_two_screens(product):
    run = product.run("demo")
    assert (run.returncode, run.stderr) == (0, "")
    lines = run.stdout.splitlines()
    assert len(lines) <= 60
    assert max(map(len, lines)) <= 88
    results = "\n".join(line.strip() for line in lines if line.startswith("    "))
    for expected in (
        r'as written: none\n.* as stored: +\{"machineguard.io/guarded":"true"\}',
        r'found \[openstack-image-not-found\] spec.providerSpec.value.image\nimage "rhcos-lab"',
        r"denied \[control-plane-boot-edit\] spec.providerSpec.value.image",
        r"security-group sg-\w+ .*\n└─ interface eni-\w+ .*\n└─ instance i-\w+ .*untracked",
        r"1. delete instance .*\n2. delete interface .*\n3. delete security-group ",
        r"\nmachineguard check\Z",
    ):
        assert re.search(expected, results), results
    assert "rhcos-4.4" not in results, "that image is deactivated"
    assert list(product.home.iterdir()) == []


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
