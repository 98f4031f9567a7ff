//! The bare Machine that crashed the machine controller.

use machineguard_engine::Engine;
use machineguard_rules::defaults;

use super::screen::Screen;

pub fn tell(engine: &Engine, screen: &mut Screen) -> anyhow::Result<()> {
    let bare = super::machine(include_str!("bare_machine.yaml"))?;
    let (patch, _) = engine.mutate(&bare, "");
    let stored = defaults::applied(&bare, &patch)?;

    screen.heading("1. A bare Machine crashes the machine controller");
    screen.text(
        "A Machine without annotations was deleted. OpenShift's controller wrote into the nil map \
         and panicked on every restart, so the cluster could not scale. machineguard gives each \
         new Machine an annotation:",
    );
    let annotations = |raw: &serde_json::Value| {
        raw.pointer("/metadata/annotations").map_or_else(|| "none".to_owned(), ToString::to_string)
    };
    screen.result(&format!(
        "Machine {}\nannotations as written: {}\nannotations as stored:  {}",
        bare.name(),
        annotations(&bare.raw),
        annotations(&stored)
    ));
    Ok(())
}
