"""What Cluster API and HyperShift cost: CPU beside a MachineSet's, and memory for many clusters."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median

from bed import manifests
from bed.kube import cluster_api
from bed.kube.client import collection_path
from bed.product import Server
from bed.review import admission_review
from bed.support import BedError, Json, wait_for
from bed.tenant import CLUSTER_LABEL, AwsTenant, OpenStackTenant, Tenant
from benchmark import generator, usage
from benchmark.growth import WRITERS
from benchmark.report import milliseconds, progress, ratio, table
from benchmark.reviews import BUDGET, typical_set
from benchmark.rig import Rig

MAX_CPU_RATIO = 1.5
MAX_MIB = 64
BASE = "MachineSet of the Machine API"
CLUSTERS_PER_ACCOUNT = 10
MASTERS, POOLS, WORKERS_PER_POOL = 3, 2, 5


@contextmanager
def management(rig: Rig) -> Iterator[Rig]:
    """A cluster of its own, since the CRDs and objects would burden other measurements."""
    with ExitStack() as undo:
        own = Rig(rig.subfolder("management"), undo)
        cluster_api.install(own.kube)
        yield own


def _typical_machine(kms_key: str) -> Json:
    """The settings of `typical_set`, as CAPA names them."""
    volume = {"type": "gp3", "size": 200, "iops": 4000, "throughput": 200}
    return {
        "rootVolume": volume | {"encrypted": True, "encryptionKey": kms_key},
        "additionalTags": {"department": "analytics", "budget": BUDGET, "stage": "acceptance"},
        "instanceMetadataOptions": {"httpTokens": "required"},
    }


@contextmanager
def serving(rig: Rig, cloud: str) -> Iterator[tuple[Server, Mapping[str, Json]]]:
    """A server that guards one tenant on `cloud`, and an object of each kind for it to review."""
    with ExitStack() as undo:
        tenant: Tenant
        pool: Json
        if cloud == "aws":
            tenant, base = AwsTenant(rig.kube, rig.moto), typical_set(rig.kms_key)
            machine = _typical_machine(rig.kms_key)
            volume = manifests.changed(machine["rootVolume"], {"throughput": manifests.DROP})
            pool = {"rootVolume": volume}
        else:
            front = undo.enter_context(rig.on_openstack())
            tenant = OpenStackTenant(rig.kube, front.project, front)
            base, machine, pool = manifests.machine_set("openstack", replicas=3), {}, {}
        template = tenant.template("typical", **machine)
        deployment = tenant.deployment(template="typical", replicas=3)
        tenant.store(*tenant.surroundings(), template, deployment)
        objects = {
            BASE: base,
            "MachineDeployment": tenant.deployment("new", template="typical", replicas=3),
            "Template that is used": template,
            "Template that is not used yet": tenant.template("new", **machine),
            "NodePool": tenant.node_pool(replicas=3, **pool),
        }
        yield undo.enter_context(rig.serve(*tenant.flags, "--cloud-timeout", "20s")), objects


def _compare(rig: Rig, cloud: str, options: Namespace) -> Mapping[str, float]:
    # The load with the least overhead for each request, and so with the largest ratios.
    load = generator.Load("1.1", 32)
    with serving(rig, cloud) as (server, objects):
        target = rig.target(server)
        rounds = [
            {
                name: generator.sample(target, admission_review(obj), load, options.seconds).cpu
                for name, obj in objects.items()
            }
            for _ in range(options.rounds)
        ]
    return {name: median(figures[name] for figures in rounds) for name in objects}


def cpu(shared: Rig, options: Namespace) -> str:
    clouds = [options.cloud] if options.cloud else ["aws", "openstack"]
    with management(shared) as rig:
        by_cloud = {cloud: _compare(rig, cloud, options) for cloud in clouds}

    rows = [
        [cloud, name, milliseconds(seconds), ratio(seconds, figures[BASE])]
        for cloud, figures in by_cloud.items()
        for name, seconds in figures.items()
    ]
    result = table(["Cloud", "Review of a", "CPU (ms)", "Ratio"], rows)
    if any(max(it.values()) > MAX_CPU_RATIO * it[BASE] for it in by_cloud.values()):
        raise BedError(f"a review costs over {MAX_CPU_RATIO} times a MachineSet's CPU\n\n{result}")
    return result


def _machines(tenant: Tenant, owner: Json, count: int, settings: Json) -> Iterator[Json]:
    cluster = owner["metadata"]["labels"][CLUSTER_LABEL]
    for number in range(count):
        name = f"{owner['metadata']['name']}-x{number:04}"
        instance = {"providerID": f"aws:///us-east-1a/i-{abs(hash(name)):017x}"}
        machine = _owned(tenant.machine(name, cluster=cluster, **instance), owner)
        yield machine
        yield _owned(tenant.provider_machine(name, **settings, **instance), machine)


def _owned(obj: Json, owner: Json) -> Json:
    name = owner["metadata"]["name"]
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"name": name, "uid": name}
    obj["metadata"]["ownerReferences"] = [reference | {"controller": owner["kind"] != "Cluster"}]
    obj["metadata"]["labels"] = owner["metadata"]["labels"]
    return obj


def _members(tenant: Tenant, cluster: Json, settings: Json) -> Iterator[Json]:
    """A control plane, and deployments that have each been rolled out once."""
    name = cluster["metadata"]["name"]
    control_plane = tenant.control_plane(template=name, cluster=name, replicas=MASTERS)
    yield from (tenant.template(name, **settings), _owned(control_plane, cluster))
    yield from _machines(tenant, control_plane, MASTERS, settings)
    for pool in (f"{name}-pool-{number}" for number in range(POOLS)):
        deployment = tenant.deployment(pool, template=pool, cluster=name, replicas=WORKERS_PER_POOL)
        yield from (tenant.template(pool, **settings), _owned(deployment, cluster))
        for revision, replicas in (("old", 0), ("new", WORKERS_PER_POOL)):
            machine_set = tenant.deployment(
                f"{pool}-{revision}",
                template=pool,
                cluster=name,
                replicas=replicas,
                kind="MachineSet",
            )
            yield _owned(machine_set, deployment)
            yield from _machines(tenant, machine_set, replicas, settings)


def _store_cluster(rig: Rig, tenant: Tenant, name: str) -> int:
    cluster = tenant.cluster(name)
    cluster["metadata"]["labels"] = {CLUSTER_LABEL: name}
    tenant.store(tenant.provider_cluster(name), cluster)
    members = list(_members(tenant, cluster, _typical_machine(rig.kms_key)))
    with rig.connect_to_api() as api:
        for obj in members:
            api.post(collection_path(obj), obj)
    return 2 + len(members)


def memory(shared: Rig, options: Namespace) -> str:
    with management(shared) as rig:
        accounts = [
            AwsTenant(rig.kube, rig.moto) for _ in range(options.clusters // CLUSTERS_PER_ACCOUNT)
        ]
        for number, tenant in enumerate(accounts):
            tenant.store(*tenant.credentials(f"AKIABENCH{number:011}"))
        clusters = [
            (tenant, f"{tenant.namespace}-{number}")
            for tenant in accounts
            for number in range(CLUSTERS_PER_ACCOUNT)
        ]
        progress(f"  storing {len(clusters)} clusters")
        with ThreadPoolExecutor(WRITERS) as pool:
            objects = sum(pool.map(lambda it: _store_cluster(rig, *it), clusters))

        with rig.serve("--tenant-namespace", "*", "--cloud-timeout", "20s") as server:
            wait_for("every listing", lambda: not server.metric("machineguard_watch_failing"), 120)
            for tenant, name in clusters:
                deployment = tenant.deployment(template=name, cluster=name)
                generator.admit(rig.target(server), admission_review(deployment))
            if server.metric("machineguard_watch_omitted_objects"):
                raise BedError("the server left objects out")
            peak, heap = usage.peak_mib(server.pid), usage.anonymous_mib(server.pid)

    heads = ["Clusters", "Accounts", "Objects", "Peak memory (MiB)", "Heap and stacks (MiB)"]
    result = table(heads, [[len(clusters), len(accounts), objects, f"{peak:.1f}", f"{heap:.1f}"]])
    if peak > MAX_MIB:
        raise BedError(f"the server took over {MAX_MIB} MiB\n\n{result}")
    return result
