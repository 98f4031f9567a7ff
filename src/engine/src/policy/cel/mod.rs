//! CEL with the Kubernetes libraries, under limits that the library itself does not have.

mod inspect;
mod meter;
mod repair;
mod source;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use kube::core::cel::KubeCelExt;
use kube::core::cel::cel::common::ast::{CallExpr, Expr, LiteralValue};
use kube::core::cel::cel::parser::Parser;
use kube::core::cel::cel::{Context, ExecutionError, IdedExpr, Value};
use meter::Budget;
pub use meter::TIME_FOR_EXPRESSIONS;

/// Evaluation recurses this deep on a request's own stack, at about 40 KiB a level in a debug build.
/// A field or an operator is one level. A call or a macro is two, as its result is metered.
const MAX_DEPTH: usize = 32;
/// The parser recurses once per operator, before any depth can be measured.
const PARSER_STACK_BYTES: usize = 256 << 20;

static FUNCTIONS: LazyLock<Context<'static>> = LazyLock::new(|| {
    let mut context = Context::default().with_all();
    meter::register(&mut context);
    repair::register(&mut context);
    context
});

#[derive(Debug, thiserror::Error)]
pub(crate) enum CompileError {
    #[error("the expression is longer than {} bytes", source::MAX_BYTES)]
    TooLong,
    #[error("the expression is nested too deeply")]
    TooDeep,
    #[error("line {line}, column {column}: {message}")]
    At { line: usize, column: usize, message: String },
}

impl CompileError {
    fn at(source: &str, offset: usize, message: String) -> Self {
        let before = source.split_at(offset).0;
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Self::At { line: before.matches('\n').count() + 1, column, message }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum RunError {
    #[error("it costs too much")]
    TooCostly,
    #[error("the request ran out of time behind other expressions")]
    Late,
    #[error("the result is not a boolean")]
    NotBoolean,
    #[error(transparent)]
    Failed(#[from] ExecutionError),
}

pub(crate) struct Expression {
    source: Arc<str>,
    metered: IdedExpr,
    variables: Vec<&'static str>,
}

type Bound = Vec<(&'static str, Value)>;
type Evaluated = Result<Value, RunError>;

impl Expression {
    pub fn compile(source: &str) -> Result<Self, CompileError> {
        source::check(source)?;
        let unreadable = || CompileError::at(source, 0, "this is not a CEL expression".to_owned());
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new()
                .stack_size(PARSER_STACK_BYTES)
                .spawn_scoped(scope, || Self::parse(source));
            parser.ok().and_then(|parser| parser.join().ok()).unwrap_or_else(|| Err(unreadable()))
        })
    }

    fn parse(source: &str) -> Result<Self, CompileError> {
        let mut tree =
            Parser::new().enable_optional_syntax(true).parse(source).map_err(|failure| {
                let first = failure.errors.first();
                let (line, column) = first.map_or((1, 1), |error| {
                    (error.pos.0.unsigned_abs(), error.pos.1.unsigned_abs())
                });
                let message = first
                    .map(|error| machineguard_model::text::shortened(&error.msg, 200).into_owned())
                    .unwrap_or_default();
                CompileError::At { line: line.max(1), column: column.max(1), message }
            })?;
        let variables = inspect::variables_in(&mut tree, source)?;
        repair::repair(&mut tree);
        meter::instrument(&mut tree);
        if depth(&mut tree) > MAX_DEPTH {
            return Err(CompileError::TooDeep);
        }
        Ok(Self { source: source.into(), metered: tree, variables })
    }

    pub fn variables(&self) -> &[&'static str] {
        &self.variables
    }

    fn run(&self, bound: &Bound, budget: &mut Budget) -> Evaluated {
        let evaluate = || {
            let mut scope = FUNCTIONS.new_inner_scope();
            for (name, value) in bound {
                scope.add_variable_from_value(*name, value.clone());
            }
            // The library panics on some operands, which must not cost the other rules their say.
            let resolve = std::panic::AssertUnwindSafe(|| scope.resolve(&self.metered));
            std::panic::catch_unwind(resolve).unwrap_or(Err(ExecutionError::NoSuchOverload))
        };
        Ok(budget.spend(evaluate)??)
    }
}

/// Runs expressions under one budget, and none twice on the same values.
#[derive(Default)]
pub(crate) struct Evaluator {
    pub budget: Budget,
    results: HashMap<Arc<str>, Vec<(Bound, Evaluated)>>,
}

impl Evaluator {
    pub fn is_true(&mut self, expression: &Expression, bound: Bound) -> Result<bool, RunError> {
        match self.run(expression, bound)? {
            Value::Bool(holds) => Ok(holds),
            _ => Err(RunError::NotBoolean),
        }
    }

    pub fn text(&mut self, expression: &Expression, bound: Bound) -> Option<String> {
        match self.run(expression, bound) {
            Ok(Value::String(text)) => Some(text.to_string()),
            _ => None,
        }
    }

    fn run(&mut self, expression: &Expression, bound: Bound) -> Evaluated {
        let earlier = self.results.entry(Arc::clone(&expression.source)).or_default();
        if let Some((_, result)) = earlier.iter().find(|(values, _)| *values == bound) {
            return result.clone();
        }
        let result = expression.run(&bound, &mut self.budget);
        earlier.push((bound, result.clone()));
        result
    }
}

fn call(function: &str, args: Vec<IdedExpr>) -> IdedExpr {
    IdedExpr {
        id: 0,
        expr: Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args }),
    }
}

fn literal(value: LiteralValue) -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Literal(value) }
}

fn depth(node: &mut IdedExpr) -> usize {
    1 + children(node).into_iter().map(depth).max().unwrap_or_default()
}

/// The direct subexpressions.
fn children(node: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    use kube::core::cel::cel::common::ast::EntryExpr;
    match &mut node.expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(each) => vec![
            &mut each.iter_range,
            &mut each.accu_init,
            &mut each.loop_cond,
            &mut each.loop_step,
            &mut each.result,
        ],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => map
            .entries
            .iter_mut()
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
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

#[cfg(test)]
mod tests;
