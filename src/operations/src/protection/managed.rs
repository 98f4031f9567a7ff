//! The Glance images that the OpenStack Resource Controller deletes, such as a hosted cluster's.

use std::collections::BTreeMap;

use kube::api::DynamicObject;
use kube::{Client, ResourceExt};

use crate::leaks::{Error, list_anywhere};

/// By an image's id, the object that it is deleted with. No tag in Glance says so.
pub type ManagedImages = BTreeMap<String, String>;

/// Empty without that controller.
pub async fn managed_images(client: &Client) -> Result<ManagedImages, Error> {
    let objects = list_anywhere(client, "openstack.k-orc.cloud", "Image").await?;
    Ok(objects.iter().filter_map(deleted_with).collect())
}

fn deleted_with(object: &DynamicObject) -> Option<(String, String)> {
    let text = |pointer| object.data.pointer(pointer)?.as_str();
    let is_kept = text("/spec/managementPolicy") == Some("unmanaged")
        || text("/spec/managedOptions/onDelete") == Some("detach");
    let (namespace, name) = (object.namespace()?, object.name_any());
    let id = text("/status/id").filter(|_| !is_kept)?;
    Some((id.to_owned(), format!("image.openstack.k-orc.cloud {namespace}/{name}")))
}
