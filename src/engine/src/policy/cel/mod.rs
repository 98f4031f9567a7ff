//! CEL with the Kubernetes libraries, under limits that the `cel` crate does not have.

mod bound;
mod budget;
mod check;
mod error;
mod inspect;
mod library;
mod precheck;
mod tree;
mod workarounds;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use bound::{Bound, Variable};
pub(crate) use budget::Budget;
pub use budget::TIME_FOR_EXPRESSIONS;
use cel::{Context, ExecutionError, IdedExpr, Value};
pub(crate) use check::{KEPT_MAPS, Purpose, Schema};
pub(crate) use error::{CompileError, RunError};
use library::ENV;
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

/// An expression, and what would keep it from doing what it says.
type Compiled = Result<(Expression, Vec<CompileError>), CompileError>;

type Evaluated = Result<Value, RunError>;

impl Expression {
    pub fn compile(source: &str, purpose: Purpose, schema: &Schema) -> Compiled {
        precheck::check(source)?;
        let unreadable = || CompileError::at(source, 0, "this is not a CEL expression".to_owned());
        std::thread::scope(|scope| {
            let parser = std::thread::Builder::new()
                .stack_size(PARSER_STACK_BYTES)
                .spawn_scoped(scope, || Self::parse(source, purpose, schema));
            parser.ok().and_then(|parser| parser.join().ok()).unwrap_or_else(|| Err(unreadable()))
        })
    }

    fn parse(source: &str, purpose: Purpose, schema: &Schema) -> Compiled {
        let (readable, mut faults) = precheck::tolerate(source);
        let parser = ENV.parser().enable_ident_escape_syntax(true);
        let (mut tree, positions) = match parser.parse_with_source_info(&readable) {
            Ok(parsed) => parsed,
            Err(failure) => {
                let first = failure.errors.first();
                let ((line, column), message) = first.map_or(((1, 1), ""), |it| (it.pos, &it.msg));
                if failure.errors.iter().any(|it| it.msg.contains("Recursion limit of")) {
                    return Err(CompileError::TooDeep);
                }
                let [line, column] = [line, column].map(|number| number.unsigned_abs().max(1));
                let fault = CompileError::At {
                    line,
                    column,
                    message: shortened(message, 200).into_owned(),
                };
                // The parser refuses `math.greatest('a')`, which must not void a stored policy.
                let Some((function @ ("math.greatest" | "math.least"), _)) =
                    message.split_once('(')
                else {
                    return Err(fault);
                };
                let tree = tree::call(library::CALL, vec![tree::text(function)]);
                return Ok((
                    Self { source: source.into(), tree, variables: Vec::new() },
                    vec![fault],
                ));
            }
        };
        // A reserved word that names nothing is best explained as that.
        let variables =
            inspect::variables_in(&mut tree, source).map_err(|it| faults.pop().unwrap_or(it))?;
        let (more_faults, sums) = check::check(&tree, &positions, purpose, schema);
        faults.extend(more_faults);
        workarounds::apply(&mut tree, &sums);
        budget::instrument(&mut tree);
        if depth(&mut tree) > MAX_DEPTH {
            return Err(CompileError::TooDeep);
        }
        Ok((Self { source: source.into(), tree, variables }, faults))
    }

    pub fn variables(&self) -> &[&'static str] {
        &self.variables
    }

    pub fn reads_user(&self) -> bool {
        self.variables.contains(&"request") && self.source.contains("userInfo")
    }

    fn run(&self, bound: &Bound, budget: &mut Budget) -> Evaluated {
        let evaluate = || {
            let mut scope = Context::with_env(Arc::clone(&ENV));
            scope.set_interrupt(&budget::is_spent);
            scope.set_variable_resolver(bound);
            // A panic in the crate must not cost the other rules their say.
            let resolve = std::panic::AssertUnwindSafe(|| scope.resolve(&self.tree));
            let panicked =
                |_| Err(ExecutionError::InternalError("the evaluator failed".to_owned()));
            std::panic::catch_unwind(resolve).unwrap_or_else(panicked)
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
