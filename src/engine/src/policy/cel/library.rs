//! The functions that an expression may call, and the values that it takes.

use std::collections::HashMap;
use std::sync::LazyLock;

use kube::core::cel::KubeCelExt;
use kube::core::cel::cel::common::ast::LiteralValue;
use kube::core::cel::cel::{Context, ExecutionError, Value};

use super::tree::{call, literal};
use super::{budget, workarounds};

pub(super) static FUNCTIONS: LazyLock<Context<'static>> = LazyLock::new(|| {
    let mut context = Context::default().with_all();
    budget::register(&mut context);
    workarounds::register(&mut context);
    context
});

/// The library has no way to list its functions, so this calls one and sees how it fails.
pub(super) fn exists(function: &str) -> bool {
    let probe = call(function, vec![literal(LiteralValue::Null); 4]);
    !matches!(FUNCTIONS.resolve(&probe), Err(ExecutionError::UndeclaredReference(_)))
}

/// Whole numbers become `int`, as in Kubernetes. The library's own conversion makes them `uint`.
pub(crate) fn from_json(value: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => number
            .as_i64()
            .map_or_else(|| Value::Float(number.as_f64().unwrap_or_default()), Value::Int),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(map) => map
            .iter()
            .map(|(key, value)| (key.as_str(), from_json(value)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}

pub(crate) fn duration(seconds: i64) -> Value {
    let text = literal(LiteralValue::String(format!("{seconds}s").into()));
    FUNCTIONS.resolve(&call("duration", vec![text])).unwrap_or(Value::Null)
}
