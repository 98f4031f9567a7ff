//! The values of variables, which expressions share and borrow.

use std::sync::Arc;

use cel::Value;
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;

/// Converted once to the evaluator's own form, which takes longer than most expressions do.
#[derive(Clone)]
pub(crate) struct Variable {
    value: Value,
    converted: Option<Arc<dyn Val>>,
}

impl From<Value> for Variable {
    fn from(value: Value) -> Self {
        Self { converted: Box::<dyn Val>::try_from(value.clone()).ok().map(Arc::from), value }
    }
}

impl PartialEq for Variable {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

/// Those that one expression names.
#[derive(Default, PartialEq)]
pub(crate) struct Bound(pub Vec<(&'static str, Variable)>);

impl VariableResolver for Bound {
    fn resolve<'b>(&'b self, wanted: &str) -> Option<CowVal<'b, 'b>> {
        let (_, variable) = self.0.iter().find(|(name, _)| *name == wanted)?;
        Some(CowVal::Borrowed(variable.converted.as_deref()?))
    }
}
