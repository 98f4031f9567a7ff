//! What breaks when something that an object depends on goes.

use machineguard_model::{Kind, Object};

use super::Category;

const DISPENSABLE: &str = "a new instance launches with only what else the spec matches";

/// A `dispensable` target is one that a launch can go without.
pub(super) fn of_losing(category: Category, object: &Object, dispensable: bool) -> &'static str {
    let attached =
        matches!(category, Category::Subnet | Category::Network | Category::SecurityGroup);
    match object.kind {
        Kind::Machine if object.has_instance() && attached => {
            "its instance uses it, so the cloud refuses the deletion"
        }
        _ if dispensable => DISPENSABLE,
        Kind::Machine if !object.has_instance() => "it cannot launch",
        Kind::Machine if object.is_control_plane() => {
            "this control-plane Machine runs on, but cannot be recreated from its spec"
        }
        Kind::Machine => "it runs on, but cannot be recreated from its spec",
        Kind::MachineSet => "it cannot scale up or replace a Machine",
        Kind::ControlPlaneMachineSet => "it cannot replace a control-plane Machine",
    }
}

pub(super) fn of_losing_a_default(dispensable: bool) -> &'static str {
    if dispensable { DISPENSABLE } else { "a new worker that takes this default cannot launch" }
}
