//! `machineguard demo`: three outages, each put to the real engine over a recorded cloud.

mod lost_master;
mod nil_map;
mod screen;
mod stuck_uninstall;

use std::sync::Arc;

use machineguard_cloud::inventory::{DEMO, Inventory};
use machineguard_engine::{Clouds, Engine, FixedCluster, Settings};
use machineguard_model::{ClusterInfo, Kind, Object, documents, names};

use self::screen::Screen;
use crate::output;
use crate::status::Status;

const INFRA_ID: &str = "demo-x7k2p";
const REGION: &str = "us-east-1";

pub async fn run() -> anyhow::Result<Status> {
    let view = FixedCluster { info: Arc::new(cluster()), ..FixedCluster::default() };
    let engine = Engine::new(Arc::new(view), clouds()?, Settings::default());
    let mut screen = Screen::default();
    screen.text(
        "Three outages of real OpenShift clusters, replayed on a made-up one. The indented lines \
         are machineguard's own results. Nothing is contacted.",
    );
    nil_map::tell(&engine, &mut screen)?;
    lost_master::tell(&engine, &mut screen).await?;
    stuck_uninstall::tell(&mut screen);
    next_step(&mut screen);
    output::print_styled(&screen)?;
    Ok(Status::Success)
}

/// Of no one platform, so that specs for both clouds can be tried.
pub fn cluster() -> ClusterInfo {
    ClusterInfo {
        infra_id: Some(INFRA_ID.to_owned()),
        region: Some(REGION.to_owned()),
        ..ClusterInfo::default()
    }
}

pub fn clouds() -> anyhow::Result<Clouds> {
    Ok(Clouds::Inventory(Arc::new(Inventory::parse(DEMO.as_bytes())?)))
}

fn machine(yaml: &str) -> anyhow::Result<Object> {
    let raw = documents::parse(yaml)?.pop().map(|document| document.value).unwrap_or_default();
    Ok(Object::new(Kind::Machine, raw, names::DEFAULT_NAMESPACE, &cluster()))
}

fn next_step(screen: &mut Screen) {
    screen.heading("Your own cluster");
    let ask =
        "Log in with `oc login`, then ask which MachineSets cannot scale today. This only reads.";
    if cfg!(all(feature = "aws", feature = "openstack")) {
        screen.text(ask);
        screen.result("machineguard check");
    } else {
        screen.text(&format!(
            "{ask} It needs the cloud's client, so build one in. The AWS SDK takes ten minutes \
             and 9 GB to compile."
        ));
        screen.result(
            "cargo run -p machineguard --no-default-features --features openstack -- check\n\
             cargo run -p machineguard --no-default-features --features aws -- check",
        );
    }
}
