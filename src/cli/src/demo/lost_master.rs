//! The master whose image is gone, and the edit that destroyed it.

use machineguard_engine::{Change, Engine, Request};
use machineguard_model::Action;
use machineguard_operations::facts_from_now;

use super::screen::Screen;

const MASTER: &str = include_str!("master.yaml");

pub async fn tell(engine: &Engine, screen: &mut Screen) -> anyhow::Result<()> {
    let master = super::machine(MASTER)?;
    let edited = super::machine(&MASTER.replace("rhcos-lab", "rhcos-4.5"))?;
    let review =
        |object, change| engine.review(Request { object, change, user: "" }, facts_from_now());

    screen.heading("2. A master's image is gone, and the obvious fix destroys it");
    screen.text(
        "Someone deleted the image rhcos-lab, from which the control-plane Machines had booted. \
         machineguard asks the cloud, and so notices before a new master is needed:",
    );
    for finding in &review(&master, Change::None).await.findings {
        screen.finding("found", finding);
    }

    screen.text(
        "An operator changed one master's image to rhcos-4.5, which exists. The provider deleted \
         the server and never made a new one. machineguard refuses that edit:",
    );
    for finding in review(&edited, Change::Update { old: &master }).await.with_action(Action::Deny)
    {
        screen.finding("denied", finding);
    }
    Ok(())
}
