//! What rules find, and what they could not check.

use std::borrow::Cow;

use machineguard_model::facts::{Cause, FactId, Unknown};
use machineguard_model::{Action, Finding};

/// A spec with thousands of faults gets a reply of readable size.
pub const MAX_FAULTS_PER_RULE: usize = 20;

/// A finding, and the cloud facts that its rule had read.
#[derive(Clone, Debug)]
pub struct Fault {
    pub finding: Finding,
    pub evidence: Vec<FactId>,
    /// Set if the finding only says that a policy's expression gave no result.
    pub unevaluated: Option<Unevaluated>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unevaluated {
    Failed,
    /// It was stopped, and so says nothing of the object.
    OutOfBudget,
}

impl Fault {
    /// For a fault that is likely, but not certain, to fail: it warns at most.
    pub fn certain_if(&mut self, certain: bool) -> &mut Self {
        if !certain {
            self.finding.action = self.finding.action.min(Action::Warn);
        }
        self
    }

    pub fn remedy(&mut self, remedy: impl Into<Cow<'static, str>>) -> &mut Self {
        self.finding.remedy = remedy.into();
        self
    }
}

/// A field that a rule could not check.
#[derive(Clone, Debug)]
pub struct UncheckedField {
    pub rule: Cow<'static, str>,
    pub field: String,
    pub unknown: Unknown,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub faults: Vec<Fault>,
    pub unchecked: Vec<UncheckedField>,
}

/// Why a check stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undecided {
    /// For want of a fact. The field has been recorded as unchecked.
    Unknown,
    /// The spec names no such thing, or none that exists, which is another rule's to report.
    Unresolved,
}

/// Why something that a provider has yet to create is not checked. It holds nothing back.
pub(crate) fn not_provisioned() -> Unknown {
    Unknown::new(Cause::Unsupported, "it cannot be told before the cluster is provisioned")
}

pub type Checked<T = ()> = Result<T, Undecided>;
