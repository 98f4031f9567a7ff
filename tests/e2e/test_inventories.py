"""`check` judges an object only against its own cluster, recorded or live."""

import json

import pytest
import yaml

from bed import names
from bed.fleet import LAB, PROD, inventory, of
from bed.manifests import DROP, SET_SPEC, machine, machine_set
from bed.support import HOST
from bed.verdict import pairs

IMAGE_DENIED = {("openstack-image-not-found", f"{SET_SPEC}.image")}
FOREIGN = ("cluster-label-foreign", f"spec.template.metadata.labels[{names.CLUSTER_LABEL}]")


def unlabelled(obj):
    return json.loads(json.dumps(obj).replace(names.CLUSTER_LABEL, "team"))


def check(product, objects, *flags, **options):
    stdin = "\n".join(map(json.dumps, objects))
    return product.run("check", "-o", "json", *flags, "-", stdin=stdin, **options)


def reasons(run):
    return {entry["reason"] for entry in run.json()["unchecked"]}


def test_each_set_is_judged_by_its_own_inventory(product):
    both = (*inventory(product, LAB), *inventory(product, PROD, "rhcos-prod"))
    good = [machine_set("openstack"), of(PROD, machine_set("openstack", image="rhcos-prod"))]
    run = check(product, good, "--strict", *both)
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.json()["findings"] == []
    assert run.json()["cluster"]["inventories"] == [LAB, PROD]

    run = check(product, [*good, of(PROD, machine_set("openstack"))], *both)
    assert pairs(run.findings("deny")) == IMAGE_DENIED
    assert [finding["line"] for finding in run.json()["findings"]] == [3]


def test_a_set_with_no_inventory_is_not_checked_but_meets_the_other_rules(product):
    lab = inventory(product, LAB)
    run = check(product, [of(PROD, machine_set("openstack", image="rhcos-prod"))], "--strict", *lab)
    assert (run.returncode, run.json()["findings"]) == (3, [])
    assert reasons(run) == {f'it belongs to cluster "{PROD}", but the inventory is of "{LAB}"'}

    run = check(product, [of(PROD, machine_set("openstack", flavor=DROP))], *lab)
    assert [finding.field for finding in run.findings("deny")] == [f"{SET_SPEC}.flavor"]


def test_the_one_inventory_with_no_id_takes_what_the_others_leave(product):
    sets = [of(PROD, machine_set("openstack", image="rhcos-prod"))]
    flags = (*inventory(product, LAB), *inventory(product, None, "rhcos-prod"))
    assert check(product, sets, "--strict", *flags).returncode == 0
    assert check(product, sets, "--strict", *flags, *inventory(product, None)).returncode == 3


def test_a_set_with_no_label_takes_the_only_inventory_or_that_of_infra_id(product):
    sets = [unlabelled(machine_set("openstack", image="rhcos-prod"))]
    lab, prod = inventory(product, LAB), inventory(product, PROD, "rhcos-prod")
    for flags in (lab, (*prod, *lab, "--infra-id", LAB)):
        assert pairs(check(product, sets, *flags).findings("deny")) >= IMAGE_DENIED
    run = check(product, sets, *lab, *prod)
    assert not pairs(run.findings("deny")) & IMAGE_DENIED
    assert reasons(run) == {
        f'it has no cluster label, and the inventories are of "{LAB}", "{PROD}"'
    }


def test_two_inventories_of_one_cluster_are_refused(product):
    lab = inventory(product, LAB)
    assert check(product, [machine_set("openstack")], *lab, *lab).returncode == 0
    run = check(product, [machine_set("openstack")], *lab, *inventory(product, LAB, "other"))
    assert run.returncode == 2
    assert f'are both inventories of cluster "{LAB}"' in run.stderr


def test_an_old_inventory_fails_strict_if_it_was_used(product):
    flags = (*inventory(product, LAB), *inventory(product, PROD, takenAt="2020-01-02T03:04:05Z"))
    unused = check(product, [machine_set("openstack")], "--strict", *flags)
    assert (unused.returncode, unused.stderr) == (0, "")
    sets = [of(PROD, machine_set("openstack"))]
    assert check(product, sets, *flags).returncode == 0
    run = check(product, sets, "--strict", *flags)
    assert run.returncode == 3
    assert "taken at 2020-01-02" in run.json()["staleInventory"]


@pytest.mark.parametrize(
    "words", [("capacity",), ("impact", "flavor", "m1.large"), ("images", "--manifests")], ids=str
)
def test_each_report_names_an_old_inventory_as_check_does(product, tmp_path, words):
    manifest = tmp_path / "set.json"
    manifest.write_text(json.dumps(machine_set("openstack")))

    def run(**changes):
        return product.run(*words, manifest, *inventory(product, LAB, **changes), "-o", "json")

    assert "staleInventory" not in run().json()
    old = run(takenAt="2020-01-02T03:04:05Z")
    assert "taken at 2020-01-02" in old.json()["staleInventory"]
    assert old.stderr.count("taken at 2020-01-02") == 1


@pytest.mark.parametrize(("value", "code"), [("1", 0), ("yes", 0), ("True", 0), ("0", 2)])
def test_a_variable_takes_the_usual_words_for_a_boolean(product, value, code):
    run = check(product, [machine_set("aws")], env={"MACHINEGUARD_OFFLINE": value})
    assert (run.returncode, run.json()["summary"]["objects"]) == (code, 1)


def test_a_snapshot_records_its_cluster(openstack_cluster, product):
    cluster = ("--kubeconfig", openstack_cluster.kubeconfig)
    assert yaml.safe_load(product.run("snapshot", *cluster).stdout)["infraId"] == LAB

    _, theirs = inventory(product, PROD)
    assert product.run("snapshot", "-o", theirs, *cluster).returncode == 3
    assert json.loads(theirs.read_text())["infraId"] == PROD


def test_a_cluster_is_not_checked_against_anothers_inventory(openstack_cluster, product):
    openstack_cluster.create(machine_set("openstack")).check()
    flags = ("--kubeconfig", openstack_cluster.kubeconfig, *inventory(product, PROD, "rhcos-prod"))
    run = product.run("check", "-o", "json", "--strict", *flags)
    assert (run.returncode, run.json()["readiness"]["setsCanScale"]) == (3, "unknown")
    assert reasons(run) == {f'it belongs to cluster "{LAB}", but the inventory is of "{PROD}"'}


def test_a_live_cluster_warns_of_anothers_set_and_does_not_judge_it(openstack_cluster, product):
    cluster = ("--kubeconfig", openstack_cluster.kubeconfig)
    openstack_cluster.create(machine_set("openstack", "workers")).check()
    theirs = of(PROD, machine_set("openstack", "workers", image="rhcos-prod"))
    run = check(product, [theirs], "--strict", *cluster)

    assert run.returncode == 3, run.stdout + run.stderr
    assert FOREIGN in pairs(run.findings("warn"))
    assert run.json()["summary"]["updates"] == 0
    [reason] = reasons(run)
    assert PROD in reason
    assert f"{LAB} (context bed)" in reason


def test_a_copy_that_is_stored_or_partly_relabelled_is_the_clusters_own(openstack_cluster, product):
    cluster = ("--kubeconfig", openstack_cluster.kubeconfig)
    stored, relabelled = (of(PROD, machine_set("openstack", image="rhcos-prod")) for _ in range(2))
    relabelled["metadata"]["labels"][names.CLUSTER_LABEL] = LAB
    run = check(product, [relabelled], *cluster)
    assert pairs(run.findings("deny")) == IMAGE_DENIED
    assert FOREIGN in pairs(run.findings("warn"))

    objects = [stored, of(PROD, machine("openstack"))]
    for obj in objects:
        openstack_cluster.create(obj).check()
    assert check(product, objects, *cluster).json()["summary"]["updates"] == 2
    run = product.run("check", "-o", "json", *cluster)
    assert FOREIGN in pairs(run.findings("warn"))
    assert pairs(run.findings("deny")) == IMAGE_DENIED


def test_a_command_of_one_cluster_refuses_anothers_inventory(openstack_cluster, product, pki):
    openstack_cluster.create(machine("openstack", "one")).check()
    cluster = ("--kubeconfig", openstack_cluster.kubeconfig)
    listen = ("--listen", f"{HOST}:0", "--admin-listen", f"{HOST}:0")
    serve = ("serve", "--tls-cert", pki.cert, "--tls-key", pki.key, *listen)
    for words in (("why", "one"), ("replace", "one"), ("capacity",), serve):
        run = product.run(*words, *cluster, *inventory(product, PROD))
        assert (run.returncode, LAB in run.stderr, PROD in run.stderr) == (2, True, True), words
    assert product.run("why", "one", *cluster, *inventory(product, LAB)).returncode in (0, 1)
    both = (*inventory(product, PROD), *inventory(product, LAB))
    assert product.run("capacity", *cluster, *both).returncode == 0
    product.serve(*inventory(product, LAB))
    openstack_cluster.create(machine_set("openstack"), dry_run=True).check()
