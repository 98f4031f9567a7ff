//! Workers whose set has another template by now.

use machineguard_engine::{Change, Engine, Verdict, WaitLimit};
use machineguard_model::facts::Fact;
use machineguard_model::{Finding, Kind, Object};

use super::is_in_the_past;

/// Takes out of the object's forecast the faults that its set would not repeat, and gives them.
pub async fn take_past_faults(
    engine: &Engine,
    object: &Object,
    forecast: &mut Verdict,
    wait_limit: WaitLimit,
) -> Vec<Finding> {
    let Some((kind @ Kind::MachineSet, name)) = object.owner().filter(|_| forecast.is_denied())
    else {
        return Vec::new();
    };
    let Fact::Found(set) = engine.view().set(kind, &object.metadata.namespace, name) else {
        return Vec::new();
    };
    let (own, sets) = (forecast.clone(), engine.forecast(&set, Change::None, wait_limit).await);
    let is_past = |it: &mut Finding| is_in_the_past(it, (object, &own), (&set, &sets));
    forecast.findings.extract_if(.., is_past).collect()
}
