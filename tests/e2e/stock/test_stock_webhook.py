"""Whichever of the two mutators runs first, the same object is stored."""

import pytest

from bed import names, policies
from bed.kube.audit import Audit
from bed.kube.client import ref
from bed.manifests import DROP, SET_SPEC, machine, machine_set, provider_spec, spec_patch
from bed.stock import machine_api
from bed.stock.programs import MAO
from bed.support import wait_for
from bed.verdict import assert_admitted

pytestmark = pytest.mark.needs(MAO)

OURS = "mutate.machineguard.io"
ZONE_ONLY = {"availabilityZone": names.AWS_ZONES[0]}
AWS_DEFAULTED = ("instanceType", "credentialsSecret", "userDataSecret", "tags")
SPECS = {
    "aws": {
        "full": {},
        "sparse": dict.fromkeys(AWS_DEFAULTED, DROP) | {"placement": ZONE_ONLY},
        "null": dict.fromkeys((*AWS_DEFAULTED, "metadataServiceOptions"))
        | {"metadata": {"creationTimestamp": None}},
        "empty": {
            "instanceType": "",
            "userDataSecret": {},
            "tags": [],
            "metadataServiceOptions": {"authentication": ""},
            "placement": ZONE_ONLY | {"region": ""},
        },
        "unknown-key": {"newer": {"nested": [1, None]}},
        "letter-case": {
            "instanceType": DROP,
            "InstanceType": "m5.xlarge",
            "tags": DROP,
            "Tags": [{"Name": "team", "Value": "a"}],
        },
        "unquoted": {"tags": [{"name": "cost-center", "value": 7}]},
    },
    "openstack": {
        "full": {},
        "sparse": dict.fromkeys(("cloudName", "cloudsSecret", "userDataSecret", "tags"), DROP),
        "null": dict.fromkeys(("userDataSecret", "serverMetadata", "tags")),
        "empty": {"userDataSecret": {}, "serverMetadata": {}, "tags": []},
        "unknown-key": {"newer": {"nested": [1, None]}},
        "letter-case": {"tags": DROP, "Tags": ["team=a"]},
        "unquoted": {"serverMetadata": {"cost-center": 7}},
    },
}
# These get no default from either side, and could not launch without one.
REFUSED = {
    "aws": set(),
    "openstack": {
        f"{spec}-{shape}"
        for spec in ("sparse", "empty")
        for shape in ("master", "masters", "unlabelled")
    },
}


def objects(cloud):
    for title, changes in SPECS[cloud].items():
        for role in ("worker", "master"):
            yield machine(cloud, f"{title}-{role}", role=role, **changes)
            yield machine_set(cloud, f"{title}-{role}s", role=role, replicas=0, **changes)
        unlabelled = machine(cloud, f"{title}-unlabelled", **changes)
        del unlabelled["metadata"]["labels"]
        yield unlabelled


def content(result):
    """Validators run side by side, so which of them is quoted in a denial is chance."""
    if not result.allowed:
        assert result.denial_text, f"refused, but not by a webhook: {result.message}"
        return None
    kept = {key: result.object["metadata"].get(key) for key in ("labels", "annotations")}
    return kept | {"spec": result.object["spec"]}


def life(kube, obj):
    """What is stored after its creation, and after each of several updates."""
    stored = {"create": content(kube.create(obj))}
    if stored["create"]:
        updates = {
            "label": {"metadata": {"labels": {"note": "a"}}},
            "drop the annotations": {"metadata": {"annotations": None}},
            "edit the spec": spec_patch(obj, tags=None),
            "apply again": {"spec": obj["spec"]},
        }
        stored |= {step: content(kube.patch(obj, patch)) for step, patch in updates.items()}
        kube.delete(obj).check()
    return stored


def assert_first(audit, creations, ours_first):
    def calls():
        found = [w.mutators for w in audit.writes() if w.verb == "create" and w.mutators]
        return len(found) >= creations and found

    for mutators in wait_for("the record of each creation", calls):
        assert len(set(mutators)) == 2
        assert (mutators[0] == OURS) == ours_first


@pytest.mark.timeout(900)
@pytest.mark.parametrize("cloud", SPECS)
def test_objects_end_up_the_same(cloud, request, aws_proxy, kube, product, stock, pki):
    request.getfixturevalue(f"{cloud}_cluster")
    server, webhooks = product.serve(), machine_api.start(stock, pki)

    def lives(register, ours_first):
        register()
        audit = Audit(kube)
        found = {obj["metadata"]["name"]: life(kube, obj) for obj in objects(cloud)}
        assert_first(audit, len(found), ours_first)
        return found

    for chosen in ([], [policies.EXAMPLES["team-rules"]]):
        policies.enact(kube, server, *chosen)
        ours_first, stock_first = (
            lives(webhooks.register, True),
            lives(webhooks.register_first, False),
        )
        assert {name for name, it in ours_first.items() if not it["create"]} == REFUSED[cloud]
        for name, stored in stock_first.items():
            if cloud == "openstack" and name.endswith("unlabelled") and stored["create"]:
                # Stock writes the object out only if it is the one to add the cluster label.
                for step in filter(None, stored.values()):
                    assert step["spec"].pop("lifecycleHooks") == {}
            assert stored == ours_first[name], name
        tagged = {name for name, it in ours_first.items() if "1000" in str(it["create"])}
        assert ("sparse-worker" in tagged) == ("sparse-workers" in tagged) == bool(chosen)


def test_what_depends_on_the_charts_order(aws_guard, kube, stock, pki):
    """Once stock has run, its default looks like the user's choice, and a misspelt key is gone."""
    webhooks = machine_api.start(stock, pki)
    defaults = {"aws": {"instanceType": "m5.xlarge"}}
    policies.enact(kube, aws_guard, ref("MachinePolicy", "large", spec={"defaults": defaults}))
    workers = machine_set("aws", instanceType=DROP, keyNam="typo")

    webhooks.register()
    typo = {("provider-spec-unknown-key", f"{SET_SPEC}.keyNam")}
    ours_first = provider_spec(assert_admitted(kube.create(workers, dry_run=True), typo))
    assert ours_first["instanceType"] == "m5.xlarge"

    webhooks.register_first()
    stock_first = provider_spec(assert_admitted(kube.create(workers, dry_run=True)))
    assert stock_first["instanceType"] != "m5.xlarge"
    assert stock_first | {"instanceType": "m5.xlarge"} == ours_first
