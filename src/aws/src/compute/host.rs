//! The dedicated host that the stock provider allocated for a Machine, and that is billed until
//! it is released.

use aws_sdk_ec2::types::UnsuccessfulItem;
use machineguard_cloud::Progress;
use machineguard_model::Object;
use machineguard_model::facts::Unknown;
use machineguard_model::text::shortened;

use crate::session::{Action, Ec2};

/// For when the Machine's instances are terminated. The status never names a user's own host.
pub(super) async fn release(ec2: &Ec2, machine: &Object) -> Result<Progress<()>, Unknown> {
    const ACTION: Action =
        Action::required("ec2:ReleaseHosts").absent_on(&["InvalidHostID.NotFound"]);
    let id = machine.raw.pointer("/status/providerStatus/dedicatedHost/id");
    let Some(id) = id.and_then(|id| id.as_str()).filter(|id| !id.is_empty()) else {
        return Ok(Progress::Done(()));
    };
    let request = ec2.client.release_hosts().host_ids(id);
    let reply = ec2.find(ACTION, request.send(), Some).await?;
    Ok(reply.map_or(Progress::Done(()), |reply| outcome(id, reply.unsuccessful())))
}

/// Only an occupied host is waited for. Another refusal, as of a host that is released already,
/// would never end.
fn outcome(id: &str, refused: &[UnsuccessfulItem]) -> Progress<()> {
    let mut codes = refused.iter().filter_map(|item| item.error()?.code());
    codes.find(|code| code.ends_with(".Occupied")).map_or(Progress::Done(()), |code| {
        Progress::Waiting(format!("host {id} cannot be released yet ({})", shortened(code, 60)))
    })
}

#[cfg(test)]
mod tests {
    use aws_sdk_ec2::types::UnsuccessfulItemError;

    use super::*;

    #[test]
    fn only_an_occupied_host_holds_a_deletion_up() {
        let refused = |code| {
            let error = UnsuccessfulItemError::builder().code(code).build();
            outcome("h-1", &[UnsuccessfulItem::builder().error(error).build()])
        };
        assert_eq!(outcome("h-1", &[]), Progress::Done(()));
        assert_eq!(refused("Client.InvalidHostID.NotFound"), Progress::Done(()));
        assert!(matches!(refused("Client.InvalidHost.Occupied"), Progress::Waiting(_)));
    }
}
