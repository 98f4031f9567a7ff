"""What a new cloud holds: flavors, zones, a volume type, and the project `openshift`."""

import json

import yaml

from bed.openstack.layout import ADMIN, HYPERVISORS, SERVICES, START_TIMEOUT, Bed
from bed.openstack.project import Project
from bed.openstack.session import Session
from bed.support import wait_for

# name: (vCPUs, RAM in MiB, disk in GiB, extra specs)
FLAVORS = {
    "m1.tiny": (1, 512, 1, {}),
    "m1.small": (1, 2048, 20, {}),
    "m1.large": (2, 8192, 25, {}),
    "m1.xlarge": (4, 16384, 25, {}),
    # No host has this trait: a server is accepted, then goes to ERROR.
    "m1.unschedulable": (1, 512, 1, {"trait:HW_CPU_X86_AVX512F": "required"}),
}


def seed(bed: Bed) -> None:
    admin = Session(bed, ADMIN)
    flavors = {name: admin.create_flavor(name, *size)["id"] for name, size in FLAVORS.items()}

    for host, zone in HYPERVISORS.items():
        if zone != "nova":  # a host in no aggregate is in the zone "nova"
            aggregate = admin.create(
                "nova", "/os-aggregates", "aggregate", name=zone, availability_zone=zone
            )
            admin.post(
                "nova", f"/os-aggregates/{aggregate['id']}/action", {"add_host": {"host": host}}
            )

    volume_type = admin.create("cinder", "/types", "volume_type", name="fast")
    wait_for(
        "cinder's storage pool",
        lambda: admin.get("cinder", "/scheduler-stats/get_pools")["pools"],
        START_TIMEOUT,
    )

    project = Project(bed, "openshift")
    ids = {
        "endpoints": {kind: project.endpoint(name) for name, (_, kind, _) in SERVICES.items()},
        "project_id": project.project_id,
        "user_id": project.user_id,
        **project.seeded,
        "flavors": flavors,
        "volume_types": {"fast": volume_type["id"]},
        "availability_zones": list(HYPERVISORS.values()),
    }
    (bed.dir / "seed.json").write_text(json.dumps(ids, indent=2) + "\n")
    clouds = {
        "openstack": project.cloud(),
        "openstack-appcred": project.application_cloud(),
        "admin": admin.cloud(),
    }
    (bed.dir / "clouds.yaml").write_text(yaml.safe_dump({"clouds": clouds}, sort_keys=False))
