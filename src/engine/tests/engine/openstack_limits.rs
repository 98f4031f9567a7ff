//! OpenStack's limits, and the faults of a volume or a network that only a look-up shows.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use machineguard_cloud::inventory::{DEMO, Inventory, Project};
use machineguard_engine::{Clouds, Engine, Settings};
use machineguard_model::Platform::OpenStack;
use machineguard_model::capacity::{Demand, Usage};
use machineguard_model::facts::{Cause, CloudFacts, Question, Unknown};
use machineguard_model::openstack::NetworkLimits;
use machineguard_model::{Account, ClusterInfo};

use crate::bench::Bench;
use crate::fake_cloud::Behaviour;
use crate::manifest::Manifest;

const OVER: &str = "warn openstack-quota-exceeded spec.replicas";
const EVERYTHING: &str = "
serverGroupName: demo-x7k2p-worker
rootVolume: {diskSize: 20, sourceUUID: rhcos-4.5}
additionalBlockDevices:
  - {name: a, sizeGiB: 5, storage: {type: Volume, volume: {type: fast}}}
  - {name: b, sizeGiB: 6, storage: {type: Volume, volume: {type: FAST}}}
flavor: m1.xlarge";

fn demo(edit: impl FnOnce(&mut Project)) -> Inventory {
    let mut cloud = Inventory::parse(DEMO.as_bytes()).unwrap();
    edit(&mut cloud.openstack[0]);
    cloud
}

fn bench(cloud: Inventory) -> Bench {
    let mut bench = Bench::new(OpenStack);
    let cluster = Arc::new(machineguard_engine::FixedCluster::default());
    bench.engine = Engine::new(cluster, Clouds::Inventory(Arc::new(cloud)), Settings::default());
    bench
}

/// As the first release recorded it.
fn old_inventory() -> Inventory {
    demo(|project| {
        let quota = project.compute_quota.as_mut().unwrap();
        (quota.server_groups, quota.max_group_members) = (None, None);
        project.server_groups.iter_mut().flatten().for_each(|group| group.members = None);
        project.subnets.iter_mut().flatten().for_each(|subnet| subnet.allocation_pools = None);
        (project.default_volume_type, project.volume_type_quotas) = (None, None);
        (project.max_volume_gib, project.network_quota) = (None, None);
        (project.class_limits, project.class_usage) = (None, None);
    })
}

struct Recorded(Inventory, Arc<Account>);

impl CloudFacts for Recorded {
    type Error = Unknown;

    fn find<Q: Question>(&mut self, _: &str, asked: Q) -> Result<Option<Arc<Q::Answer>>, Unknown> {
        self.0.answer(&self.1, &asked.into())?.to::<Q>()
    }

    fn leave_unchecked(&mut self, _: &str, unknown: Unknown) -> Unknown {
        unknown
    }
}

/// Each as `limit each used/limit`, with `+` where more may be in use, or as `limit ?`.
fn demands(cloud: Inventory, patch: &str) -> Vec<String> {
    let set = Bench::new(OpenStack).read(&Manifest::machine_set(OpenStack).with_spec(patch));
    let mut facts = Recorded(cloud, Arc::clone(&set.launches[0].account));
    let demands = set.plans(&ClusterInfo::default())[0].demands(&mut facts);
    assert_eq!(demands.iter().map(|it| &it.limit).collect::<HashSet<_>>().len(), demands.len());
    let text = |Demand { limit, draw, .. }| match draw {
        Ok(it) => {
            let more = if it.may_hide_usage { "+" } else { "" };
            format!("{limit} {} {}{more}/{}", it.each, it.usage.used, it.usage.limit)
        }
        Err(Unknown { .. }) => format!("{limit} ?"),
    };
    demands.into_iter().map(text).collect()
}

#[test]
fn a_plan_has_one_demand_for_each_limit() {
    let expected = [
        "instances 1 6/20",
        "cores 8 24/96",
        "ram 16384 49152/196608",
        "units:DISK_GB 20 720/10000",
        "group-members:demo-x7k2p-worker 1 3/10",
        "ports 1 12/500",
        "volumes 3 2/20",
        "gigabytes 31 200/2000",
        "volumes:fast 2 2/-1",
        "gigabytes:fast 11 200/1000",
        "addresses:demo-x7k2p-nodes 1 0/65525",
    ];
    assert_eq!(demands(demo(|_| {}), EVERYTHING), expected);
}

#[tokio::test]
async fn what_an_older_inventory_lacks_is_unknown_and_draws_no_warning() {
    let all = demands(old_inventory(), EVERYTHING);
    let unknown = Vec::from_iter(all.iter().filter_map(|it| it.strip_suffix(" ?")));
    let expected = [
        "units:DISK_GB",
        "group-members:demo-x7k2p-worker",
        "ports",
        "volumes:(default)",
        "gigabytes:(default)",
        "volumes:fast",
        "gigabytes:fast",
        "addresses:demo-x7k2p-nodes",
    ];
    assert_eq!(unknown, expected);

    let set = Manifest::machine_set(OpenStack).with_spec(EVERYTHING);
    let outcome = bench(old_inventory()).create(&set).await;
    assert_eq!(outcome.summary(), "");
    let causes = outcome.verdict.unchecked.iter().map(|it| it.unknown.cause);
    assert_eq!(HashSet::from_iter(causes), HashSet::from([Cause::Unsupported]));
}

#[test]
fn addresses_are_drawn_from_every_subnet_that_can_supply_them() {
    let addresses = |cloud, patch| {
        let all = demands(cloud, patch).into_iter();
        Vec::from_iter(all.filter_map(|it| it.strip_prefix("addresses:").map(str::to_owned)))
    };
    let twice = "networks: [{filter: {name: storage}}, {subnets: [{filter: {name: storage}}]}]";
    assert_eq!(addresses(demo(|_| {}), twice), ["storage 2 2/253"]);
    assert_eq!(
        addresses(demo(|_| {}), "networks: [{filter: {name: radio}}]"),
        ["radio-v4 1 0/253"]
    );

    let storage = "networks: [{filter: {name: storage}}]";
    let lent = |admin| {
        demo(|project| {
            project.admin = Some(admin);
            project.subnets.as_mut().unwrap()[1].project_id = "theirs".into();
        })
    };
    assert_eq!(addresses(lent(false), storage), ["storage 1 2+/253"]);
    assert_eq!(addresses(lent(true), storage), ["storage 1 2/253"]);
    let joined = demo(|project| {
        let subnets = project.subnets.as_mut().unwrap();
        subnets[3].network_id = subnets[1].network_id.clone();
    });
    assert_eq!(addresses(joined, storage), ["storage 1 2/506"]);
    assert_eq!(addresses(demo(|project| project.networks = None), storage), ["storage ?"]);
}

#[tokio::test]
async fn each_quota_warns_once_it_is_passed() {
    let cloud = demo(|project| {
        let usage = |used, limit| Usage { used, limit };
        let quota = project.compute_quota.as_mut().unwrap();
        (quota.server_groups, quota.max_group_members) = (Some(usage(2, 2)), Some(5));
        project.server_groups.as_mut().unwrap()[1].members = Some(4);
        project.network_extensions = Some(vec!["trunk".into()]);
        project.network_quota =
            Some(NetworkLimits { ports: usage(9, 12), trunks: Some(usage(0, 1)) });
        project.class_limits = Some([("DISK_GB".into(), 880), ("VGPU".into(), 1)].into());
        project.flavors.as_mut().unwrap()[1].resources = [("VGPU".into(), 1)].into();
    });
    let fast =
        |size| format!("rootVolume: {{diskSize: {size}, sourceUUID: rhcos-4.5, volumeType: fast}}");
    let cases = [
        ("serverGroupName: demo-x7k2p-worker", ""),
        ("serverGroupName: demo-x7k2p-master", OVER),
        ("serverGroupName: new", "warn openstack-quota-exceeded serverGroupName"),
        ("ports: [{networkID: 6f1c2a54-0d1e-4c7b-9a55-3e1f0b7c9d02}]", OVER),
        ("trunk: true", OVER),
        ("flavor: m1.xlarge", OVER),
        ("flavor: m1.xlarge\nrootVolume: {diskSize: 20, sourceUUID: rhcos-4.5}", ""),
        ("flavor: m1.small", OVER),
        (&fast(400), ""),
        (&fast(401), OVER),
    ];
    bench(cloud).expect_of_new_specs(&Manifest::machine_set(OpenStack), &cases).await;
}

#[tokio::test]
async fn a_volume_must_suit_its_type_and_its_image() {
    const MISMATCH: &str = "openstack-volume-type-zone-mismatch rootVolume.volumeType";
    let cloud = demo(|project| {
        project.default_volume_type = project.volume_types.as_ref().unwrap().last().cloned();
        project.images.as_mut().unwrap()[1].virtual_size_bytes = Some((20 << 30) + 1);
    });
    let root = |more| format!("rootVolume: {{diskSize: 20, sourceUUID: rhcos-4.5, {more}}}");
    let (denied, warned) = (format!("deny {MISMATCH}"), format!("warn {MISMATCH}"));
    let cases = [
        (root("volumeType: archive"), ""),
        (root("volumeType: archive") + "\navailabilityZone: nova", &warned),
        (root("volumeType: fast, availabilityZone: nova"), ""),
        (root("availabilityZone: nova"), &denied),
        (
            root("volumeType: archive, availabilityZone: az1"),
            "deny openstack-volume-zone-not-found rootVolume.availabilityZone",
        ),
        (
            root("volumeType: fast").replace("4.5", "4.19"),
            "deny openstack-root-volume-too-small rootVolume.diskSize",
        ),
        ("{image: rhcos-4.19, flavor: m1.small}".into(), "warn openstack-flavor-too-small flavor"),
    ];
    bench(cloud).expect_of_new_specs(&Manifest::machine(OpenStack), &cases).await;
}

#[tokio::test]
async fn no_look_up_of_a_limit_waits_for_another_answer() {
    let set = Manifest::machine_set(OpenStack).with_spec(EVERYTHING);
    let mut bench = Bench::new(OpenStack);
    bench.cloud.behave(Behaviour::Hung);
    bench.timeout = Duration::from_millis(50);
    bench.create(&set).await;
    tokio::task::yield_now().await;
    let at_once = bench.cloud.distinct_calls();

    bench.cloud.behave(Behaviour::Healthy);
    bench.timeout = Duration::from_secs(30);
    assert_eq!(bench.create(&set).await.summary(), "");
    assert_eq!(bench.cloud.distinct_calls(), at_once);
}
