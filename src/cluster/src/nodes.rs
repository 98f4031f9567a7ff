//! What a Node's `Ready` condition says. Pure.

use k8s_openapi::api::core::v1::Node;

pub fn is_ready(node: &Node) -> bool {
    ready_status(node) == Some("True")
}

/// Whether its kubelet has stopped reporting.
pub fn is_unreachable(node: &Node) -> bool {
    ready_status(node) == Some("Unknown")
}

fn ready_status(node: &Node) -> Option<&str> {
    let conditions = node.status.as_ref()?.conditions.as_ref()?;
    Some(&conditions.iter().find(|condition| condition.type_ == "Ready")?.status)
}
