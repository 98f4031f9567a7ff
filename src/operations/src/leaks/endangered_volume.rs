//! A volume that the cloud would destroy along with an instance. Pure.

use machineguard_model::resource::{Ownership, Purpose, Resource};
use machineguard_model::text::one_line;

use super::{Claims, CloudResources};

/// A volume that is set to be deleted with an instance, and is not one of its own disks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the cloud would delete {volume} with it, which {what}; detach that volume or clear its \
     delete-on-termination flag"
)]
pub struct EndangeredVolume {
    volume: String,
    what: &'static str,
}

impl EndangeredVolume {
    pub fn of(instance: &Resource, cloud: &CloudResources, claims: &Claims) -> Option<Self> {
        instance.deletes_with_it.iter().find_map(|id| {
            let Some(volume) = cloud.get(id) else {
                let volume = format!("volume {}", one_line(id));
                return Some(Self { volume, what: "could not be examined" });
            };
            let what = match volume.ownership {
                _ if claims.is_data(volume) => "is a PersistentVolume's",
                _ if claims.may_be_data(volume, cloud) => "may be a PersistentVolume's",
                _ if volume.protected => "is protected from deletion",
                Ownership::Foreign(_) => "is not the cluster's",
                _ if ![Purpose::Machine, instance.purpose].contains(&volume.purpose) => {
                    "is another service's"
                }
                // A PersistentVolume that was made by hand has no mark.
                Ownership::Unmarked if !volume.bootable && !volume.is_named_after(instance) => {
                    "nothing marks as the instance's own disk"
                }
                Ownership::Owned(_) | Ownership::Unmarked => return None,
            };
            Some(Self { volume: volume.to_string(), what })
        })
    }
}
