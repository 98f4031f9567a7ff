"""The things to try, and the files that they use."""

import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

import yaml

from bed import names
from bed.aws import amis
from bed.kube.client import ref
from bed.manifests import machine, machine_set, spec_patch
from bed.playground.world import MASTERS, World
from bed.process import find_tool
from bed.product import binary
from bed.support import HOST, Json

# Not a name that a real clouds.yaml has, so a line pasted into the wrong shell deletes nothing.
OS_CLOUD = "machineguard-playground"

Step = tuple[str, list[str]]  # what it shows, and its commands


def write_tour(world: World) -> str:
    """Writes the files, and returns the text to print."""
    kubeconfig = _write_kubeconfig(world)
    enter = f"source {shlex.quote(str(_write_environment(world, kubeconfig)))}"
    steps = [("Begin in a new terminal. This sets KUBECONFIG and changes directory.", [enter])]
    if world.openstack:
        steps += _openstack_steps(world.folder)
    if world.aws:
        steps += _aws_steps(world.folder)
    steps += _common_steps(world)
    blocks = ["\n".join([f"# {title}", *commands]) for title, commands in steps]
    ending = "# The playground is ready. Ctrl-C here stops it and removes its files."
    return "\n\n".join([f"\n# KUBECONFIG={kubeconfig}", *blocks, ending])


def _write(path: Path, document: Json) -> Path:
    path.write_text(yaml.safe_dump(document, sort_keys=False))
    return path


def _write_kubeconfig(world: World) -> Path:
    config = json.loads(world.kube.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = names.NAMESPACE
    return _write(world.folder / "kubeconfig", config)


def _write_environment(world: World, kubeconfig: Path) -> Path:
    tools = world.folder / "bin"
    tools.mkdir()
    (tools / "kubectl").symlink_to(find_tool("kubectl"))
    (tools / "machineguard").symlink_to(binary("machineguard"))
    variables = {
        "KUBECONFIG": kubeconfig,
        "KUBECACHEDIR": world.folder / "servers/kubectl-cache",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": world.server.env["AWS_ENDPOINT_URL"],
        "NO_PROXY": HOST,
        "no_proxy": HOST,
    }
    if world.openstack:
        clouds = {"clouds": {OS_CLOUD: world.openstack.cloud()}}
        variables["OS_CLIENT_CONFIG_FILE"] = _write(world.folder / "clouds.yaml", clouds)
    lines = [
        "# Variables for a real cloud or cluster would win over ours.",
        r"for name in $(env | grep -oE '^(OS|AWS|MACHINEGUARD)_\w+'); do unset $name; done",
        *(f"export {name}={shlex.quote(str(value))}" for name, value in variables.items()),
        f'export PATH={shlex.quote(str(tools))}{os.pathsep}"$PATH"',
        f"cd {shlex.quote(str(world.folder))}",
    ]
    path = world.folder / "env"
    path.write_text("\n".join(lines) + "\n")
    return path


def _apply(folder: Path, cloud: str, name: str, **changes: object) -> str:
    name = f"{cloud}-{name}"
    _write(folder / f"{name}.yaml", machine_set(cloud, name, role="worker", replicas=1, **changes))
    return f"kubectl apply -f {name}.yaml"


def _edit_master(cloud: str, **changes: object) -> str:
    patch = json.dumps(spec_patch(ref("Machine"), **changes))
    return f"kubectl patch machine {MASTERS[cloud]} --type merge -p {shlex.quote(patch)}"


def _openstack_steps(folder: Path) -> Iterator[Step]:
    image = f"openstack --os-cloud {OS_CLOUD} image"
    yield "OpenStack: a sound MachineSet is admitted.", [_apply(folder, "openstack", "good")]
    yield (
        "A misspelt flavor is denied, with the near matches.",
        [_apply(folder, "openstack", "bad", flavor="m1.larg")],
    )
    apply_new = _apply(folder, "openstack", "new-image", image="rhcos-next")
    yield "An image that Glance lacks is denied.", [apply_new]
    (folder / "disk.raw").write_bytes(bytes(4096))
    yield (
        "Upload it, and the same manifest is admitted.",
        [f"{image} create rhcos-next --file disk.raw -f value -c name", apply_new],
    )
    yield (
        "The image of a running master is deleted. Pointing it at another is denied.",
        [f"{image} delete rhcos-lab", _edit_master("openstack", image="rhcos-4.5")],
    )


def _aws_steps(folder: Path) -> Iterator[Step]:
    yield "AWS: a sound MachineSet is admitted.", [_apply(folder, "aws", "good")]
    yield (
        "A missing AMI and a misspelt instance type are denied together.",
        [_apply(folder, "aws", "bad", ami={"id": amis.MISSING}, instanceType="m6i.xlarg")],
    )
    yield (
        "Changing the AMI of a running master is denied.",
        [_edit_master("aws", ami={"id": amis.X86_64_NEWER})],
    )


def _common_steps(world: World) -> Iterator[Step]:
    cloud = "openstack" if world.openstack else "aws"
    _write(world.folder / "bare-machine.yaml", machine(cloud) | {"metadata": {"name": "bare"}})
    yield (
        "A Machine with no labels or annotations is given both.",
        ["kubectl create -f bare-machine.yaml --dry-run=server -o yaml | sed '/^spec:/,$d'"],
    )
    yield "The same rules on a file.", [f"machineguard check {cloud}-bad.yaml"]
    yield (
        "What the server counted and logged.",
        [
            f"curl -sS {world.server.admin_url}/metrics | grep ^machineguard_findings",
            f"tail -n 1 {world.server.log_file.relative_to(world.folder)}",
        ],
    )
