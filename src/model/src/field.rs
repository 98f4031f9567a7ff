//! A value of a plan, with the place where the user wrote it.

use std::borrow::Cow;

/// Relative to the spec that the plan was made from.
pub type FieldPath = Cow<'static, str>;

#[derive(Clone, Debug, Default)]
pub struct Field<T = String> {
    pub path: FieldPath,
    /// Empty text is not set.
    pub value: T,
}

impl<T> Field<T> {
    pub fn new(path: impl Into<FieldPath>, value: T) -> Self {
        Self { path: path.into(), value }
    }
}

impl Field {
    pub fn text(path: impl Into<FieldPath>, value: &str) -> Self {
        Self::new(path, value.to_owned())
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_empty()
    }
}
