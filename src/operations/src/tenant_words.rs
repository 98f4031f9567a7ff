//! How commands speak of the objects of Cluster API and HyperShift. Pure.

use machineguard_model::cluster_api::LinkFault;
use machineguard_model::{Access, Family, Object, ObjectName};

/// `MachineSet a` under the Machine API, and otherwise with its namespace, since tenants share names.
pub fn titled(name: &ObjectName) -> String {
    match name.kind.family() {
        Family::MachineApi => format!("{} {}", name.kind.as_str(), name.shown()),
        _ => format!("{} {}/{}", name.kind.as_str(), name.namespace, name.shown()),
    }
}

/// Why the cloud cannot be asked about all that a linked object launches.
pub(crate) fn why_unresolved(object: &Object) -> Option<String> {
    if object.cluster_api()?.platform.is_none() {
        return Some("its machines are not those of CAPA or CAPO".to_owned());
    }
    let broken = object.broken_links().first().map(|link| match &link.fault {
        LinkFault::Missing => format!("{} was not found", link.target),
        LinkFault::Refused(why) => format!("{} {why}", link.target),
        LinkFault::Unknown(why) => format!("{} could not be read: {why}", link.target),
    });
    broken.or_else(|| {
        object.launches.iter().find_map(|launch| match &launch.account.access {
            Access::Closed(why) => Some(why.to_string()),
            _ => None,
        })
    })
}
