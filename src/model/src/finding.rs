use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::ObjectName;
use crate::text::{one_line, quoted};

/// What becomes of a finding, from the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Read from policies, and written in reports.
#[derive(Serialize, Deserialize, JsonSchema, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Off,
    /// Recorded in audit annotations, metrics and reports; the requester does not see it.
    Audit,
    Warn,
    Deny,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// One fault of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: Cow<'static, str>,
    pub action: Action,
    /// The path in the object as written, such as `spec.providerSpec.value.image`.
    pub field: String,
    /// What is at fault. With the rule and the field, it tells an old fault from a new one.
    pub value: String,
    pub message: String,
    pub remedy: Cow<'static, str>,
    /// Set if `field` is only the link to the object that has the fault.
    pub source: Option<Source>,
}

/// The object and the field to edit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Source {
    pub object: ObjectName,
    pub field: String,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ObjectName { kind, name, .. } = &self.object;
        write!(f, "in {} {}, {}", kind.as_str(), quoted(name), one_line(&self.field))
    }
}

impl Finding {
    /// A denial as a warning, for where nothing is refused.
    #[must_use]
    pub fn as_would_be_denied(&self) -> Self {
        let message = format!("would be denied: {}", self.message);
        Self { action: Action::Warn, message, ..self.clone() }
    }

    /// The message and the remedy as running text.
    pub fn explanation(&self) -> String {
        let separator = match (self.remedy.is_empty(), self.message.ends_with(['?', '.'])) {
            (true, _) => "",
            (false, true) => " ",
            (false, false) => ". ",
        };
        one_line(&format!("{}{separator}{}", self.message, self.remedy)).into_owned()
    }
}

/// One line: `[rule] field: message. Remedy.` A source comes before the message.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}: ", self.rule, one_line(&self.field))?;
        if let Some(source) = &self.source {
            write!(f, "{source}: ")?;
        }
        f.write_str(&self.explanation())
    }
}
