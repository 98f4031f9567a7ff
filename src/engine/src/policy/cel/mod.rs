//! CEL with the Kubernetes libraries, under limits that the library itself does not have.

mod budget;
mod error;
mod inspect;
mod library;
mod precheck;
mod tree;
mod workarounds;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use budget::Budget;
pub use budget::TIME_FOR_EXPRESSIONS;
pub(crate) use error::{CompileError, RunError};
use kube::core::cel::cel::parser::Parser;
use kube::core::cel::cel::{ExecutionError, IdedExpr, Value};
use library::FUNCTIONS;
pub(crate) use library::{duration, from_json};
use machineguard_model::text::shortened;
use tree::{MAX_DEPTH, depth};

/// The parser recurses once per operator, before any depth can be measured.
const PARSER_STACK_BYTES: usize = 256 << 20;

pub(crate) struct Expression {
    source: Arc<str>,
    /// With the workarounds and the budget's charges in it.
    tree: IdedExpr,
    variables: Vec<&'static str>,
}

/// The values of an expression's variables.
type Bound = Vec<(&'static str, Value)>;
type Evaluated = Result<Value, RunError>;

impl Expression {
    pub fn compile(source: &str) -> Result<Self, CompileError> {
        precheck::check(source)?;
        let unreadable = || CompileError::at(source, 0, "this is not a CEL expression".to_owned());
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new()
                .stack_size(PARSER_STACK_BYTES)
                .spawn_scoped(scope, || Self::parse(source));
            parser.ok().and_then(|parser| parser.join().ok()).unwrap_or_else(|| Err(unreadable()))
        })
    }

    fn parse(source: &str) -> Result<Self, CompileError> {
        let parser = Parser::new().enable_optional_syntax(true);
        let mut tree = parser.parse(source).map_err(|failure| {
            let first = failure.errors.first();
            let ((line, column), message) = first.map_or(((1, 1), ""), |it| (it.pos, &it.msg));
            let [line, column] = [line, column].map(|number| number.unsigned_abs().max(1));
            CompileError::At { line, column, message: shortened(message, 200).into_owned() }
        })?;
        let variables = inspect::variables_in(&mut tree, source)?;
        workarounds::apply(&mut tree);
        budget::instrument(&mut tree);
        if depth(&mut tree) > MAX_DEPTH {
            return Err(CompileError::TooDeep);
        }
        Ok(Self { source: source.into(), tree, variables })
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
            let resolve = std::panic::AssertUnwindSafe(|| scope.resolve(&self.tree));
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

#[cfg(test)]
mod tests;
