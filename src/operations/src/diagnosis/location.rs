//! An absence counts only where the instance was last seen. A Secret may name another account.

use machineguard_cloud::Compute;
use machineguard_model::Object;
use machineguard_model::facts::{Cause, Unknown};
use machineguard_model::text::quoted;

/// Where the actuator last saw a Machine's instance.
pub const LOCATION_ANNOTATION: &str = "machineguard.io/instance-location";

/// A Machine that was copied without its instance's id may still carry the annotation.
pub fn recorded_location(machine: &Object) -> Option<&str> {
    let location = machine.metadata.annotations.get(LOCATION_ANNOTATION);
    location.filter(|_| machine.was_provisioned()).map(String::as_str)
}

/// For a Machine whose instance `compute` did not find. Fails if that proves nothing.
pub async fn confirm_absence(compute: &dyn Compute, machine: &Object) -> Result<(), Unknown> {
    let Some(recorded) = recorded_location(machine) else { return Ok(()) };
    let (cause, why) = match compute.location().await {
        Ok(current) if current == recorded => return Ok(()),
        Ok(current) => {
            (Cause::Credentials, format!("the credentials are for {}", quoted(&current)))
        }
        Err(unknown) => {
            (unknown.cause, format!("it is unknown where the credentials look: {unknown}"))
        }
    };
    let detail = format!(
        "the instance was last seen in {}, but {why}. If the instance is gone for good, \
         remove the annotation {LOCATION_ANNOTATION}",
        quoted(recorded)
    );
    Err(Unknown::new(cause, detail))
}
