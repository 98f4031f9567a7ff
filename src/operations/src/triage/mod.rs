//! What is wrong with a cluster's Machines and sets, by root cause.

mod controllers;
mod diagnosed;
mod group;
mod log;
mod objects;
mod outage;
mod pods;
mod report;
mod scope;
mod sets;
mod survey;
mod tenant_index;
mod tenant_survey;
mod webhook;

pub use group::{Affected, Effect, Group, Replicas, Subject};
pub use objects::{Error, Target, TargetKind};
pub use report::{Examined, MachineReport, NotExamined, Report};
pub use survey::{Answer, Triage};
