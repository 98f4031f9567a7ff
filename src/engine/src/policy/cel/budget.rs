//! A run-time budget. Every intermediate value is passed through a function that charges for its
//! size, which bounds loops and growth alike.

use std::cell::Cell;
use std::time::{Duration, Instant};

use kube::core::cel::cel::common::ast::{Expr, operators};
use kube::core::cel::cel::objects::Key;
use kube::core::cel::cel::{
    Context, ExecutionError, FunctionContext, IdedExpr, ResolveResult, Value,
};

use super::error::RunError;
use super::tree::{call, children};

/// A unit is one value, or this many bytes of text.
const BYTES_PER_UNIT: usize = 32;
const UNITS_PER_EXPRESSION: usize = 100_000;
const UNITS_PER_REQUEST: usize = 4 * UNITS_PER_EXPRESSION;
/// For what size does not measure, such as compiling a regular expression in a loop.
pub const TIME_FOR_EXPRESSIONS: Duration = Duration::from_millis(750);
/// Some list functions are quadratic.
const MAX_LIST_LENGTH: usize = 2000;
/// `split` makes a value of every byte.
const MAX_TEXT_BYTES: usize = 64 << 10;
/// A search cannot be interrupted, and can be quadratic.
const MAX_SEARCHED_BYTES: usize = 4 << 10;
/// Of a replacement or a separator, which multiplies the size of its result.
const MAX_FACTOR_BYTES: usize = 64;

/// No source text can name these.
const CHARGE: &str = "@charge";
const FACTOR: &str = "@factor";
const SEARCHED: &str = "@searched";
/// Where `map` and `filter` collect their result.
const ACCUMULATOR: &str = "@result";

thread_local! {
    /// What the running expression has left, and until when. `None` once it has overspent.
    static ALLOWANCE: Cell<Option<(usize, Instant)>> = const { Cell::new(None) };
}

/// Shared by the expressions that judge one request.
pub(crate) struct Budget {
    units: usize,
    time: Duration,
    end: Option<Instant>,
    renewed: bool,
    is_shortened: bool,
    ran_out: bool,
}

impl Default for Budget {
    fn default() -> Self {
        let (units, time) = (UNITS_PER_REQUEST, TIME_FOR_EXPRESSIONS);
        Self { units, time, end: None, renewed: false, is_shortened: false, ran_out: false }
    }
}

impl Budget {
    /// Leaves the expressions their time after a wait for the cloud that lasts until `deadline`,
    /// and none to a request that has spent that too, waiting behind others.
    pub fn end_soon_after(&mut self, deadline: Instant) {
        self.end = deadline.checked_add(TIME_FOR_EXPRESSIONS);
    }

    pub fn limit_time(&mut self, time: Duration) {
        (self.is_shortened, self.time) = (time < self.time, time);
    }

    /// Whether any expression was stopped.
    pub fn ran_out(&self) -> bool {
        self.ran_out
    }

    /// Only the first call counts.
    pub fn renew_units(&mut self) {
        if !std::mem::replace(&mut self.renewed, true) {
            self.units += UNITS_PER_REQUEST;
        }
    }

    /// Fails if `evaluate` overspent, even where `||` absorbed the error.
    pub(super) fn spend<T>(&mut self, evaluate: impl FnOnce() -> T) -> Result<T, RunError> {
        self.run_within_allowance(evaluate).map_err(|error| {
            self.ran_out = true;
            // Less than the usual time proves nothing of an expression's cost.
            if self.is_shortened { RunError::Late } else { error }
        })
    }

    fn run_within_allowance<T>(&mut self, evaluate: impl FnOnce() -> T) -> Result<T, RunError> {
        let started = Instant::now();
        let until_end =
            self.end.map_or(Duration::MAX, |end| end.saturating_duration_since(started));
        if until_end.is_zero() {
            return Err(RunError::Late);
        }
        if self.units == 0 || self.time.is_zero() {
            return Err(RunError::TooCostly);
        }
        // Half of the time that is left, so that one expression cannot take it all from the others.
        let granted = self.units.min(UNITS_PER_EXPRESSION);
        ALLOWANCE.set(Some((granted, started + until_end.min(self.time / 2))));
        let result = evaluate();
        let left = ALLOWANCE.take().map(|(units, _)| units);
        self.units -= granted - left.unwrap_or_default();
        self.time = self.time.saturating_sub(started.elapsed());
        left.map(|_| result).ok_or(RunError::TooCostly)
    }
}

pub(super) fn register(context: &mut Context<'_>) {
    context.add_function(CHARGE, charge_for_result);
    context.add_function(SEARCHED, |value: Value| {
        let short = !matches!(&value, Value::String(text) if text.len() > MAX_SEARCHED_BYTES);
        charge(short.then_some(1)).map(|()| value)
    });
    context.add_function(FACTOR, |value: Value| {
        let small = match &value {
            Value::String(text) => text.len() <= MAX_FACTOR_BYTES,
            Value::Int(count) => usize::try_from(*count).unwrap_or_default() <= MAX_LIST_LENGTH,
            _ => true,
        };
        charge(small.then_some(1)).map(|()| value)
    });
}

fn charge_for_result(call: &FunctionContext<'_, '_>) -> ResolveResult {
    // Beforehand too, or work that ends in an error would be free.
    charge(Some(1))?;
    let value = call.ptx.resolve(call.args.first().ok_or(ExecutionError::NoSuchOverload)?)?;
    let within_limits = match &value {
        Value::List(items) => items.len() <= MAX_LIST_LENGTH,
        Value::String(text) => text.len() <= MAX_TEXT_BYTES,
        _ => true,
    };
    charge(within_limits.then(|| size(&value) - 1)).map(|()| value)
}

/// A cost of `None` is more than any allowance.
fn charge(cost: Option<usize>) -> Result<(), ExecutionError> {
    let in_time = ALLOWANCE.get().filter(|(_, until)| Instant::now() < *until);
    let left = in_time.and_then(|(units, until)| Some((units.checked_sub(cost?)?, until)));
    ALLOWANCE.set(left);
    left.map(drop).ok_or_else(|| ExecutionError::function_error(CHARGE, "over budget"))
}

fn size(value: &Value) -> usize {
    let of_key =
        |key: &Key| if let Key::String(text) = key { text.len() / BYTES_PER_UNIT } else { 0 };
    1 + match value {
        Value::String(text) => text.len() / BYTES_PER_UNIT,
        Value::Bytes(bytes) => bytes.len() / BYTES_PER_UNIT,
        Value::List(items) => items.iter().map(size).sum(),
        Value::Map(map) => map.map.iter().map(|(key, value)| of_key(key) + size(value)).sum(),
        Value::Opaque(opaque) => opaque
            .downcast_ref::<kube::core::cel::cel::objects::OptionalValue>()
            .and_then(|optional| optional.value())
            .map_or(0, size),
        _ => 0,
    }
}

/// Operators that make nothing larger than an operand, which has been charged.
const FREE: [&str; 11] = [
    operators::CONDITIONAL,
    operators::LOGICAL_AND,
    operators::LOGICAL_OR,
    operators::LOGICAL_NOT,
    operators::EQUALS,
    operators::NOT_EQUALS,
    operators::LESS,
    operators::LESS_EQUALS,
    operators::GREATER,
    operators::GREATER_EQUALS,
    operators::IN,
];

/// Wraps each subexpression that may cost anything in a call that charges for it.
pub(super) fn instrument(node: &mut IdedExpr) {
    let free = match &node.expr {
        // What `map` and `filter` collect was charged entry by entry.
        Expr::Call(call) => {
            FREE.contains(&call.func_name.as_str()) || call.args.first().is_some_and(is_accumulator)
        }
        _ => is_accumulator(node),
    };
    instrument_within(node);
    if !free {
        wrap(node, CHARGE);
    }
}

/// A path such as `object.spec.replicas` is charged for its end, not for what it goes through, and
/// so is a sum such as `a + b + c`.
fn instrument_within(node: &mut IdedExpr) {
    let (in_path, in_sum) = (is_step(node), is_sum(node));
    for child in children(node) {
        if (in_path && is_part_of_path(child)) || (in_sum && is_sum(child)) {
            instrument_within(child);
        } else {
            instrument(child);
        }
    }
    let Expr::Call(call) = &mut node.expr else { return };
    let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
    let (limited, limit) = match call.func_name.as_str() {
        "lists.range" => (operands.next(), FACTOR),
        "join" => (operands.nth(1), FACTOR),
        "replace" => (operands.nth(2), FACTOR),
        "matches" | "find" | "findAll" => (operands.next(), SEARCHED),
        _ => return,
    };
    if let Some(operand) = limited {
        wrap(operand, limit);
    }
}

fn is_step(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Select(_) => true,
        Expr::Call(call) => [operators::INDEX, operators::OPT_INDEX].contains(&&*call.func_name),
        _ => false,
    }
}

fn is_part_of_path(node: &IdedExpr) -> bool {
    is_step(node) || matches!(node.expr, Expr::Ident(_) | Expr::Literal(_))
}

fn is_sum(node: &IdedExpr) -> bool {
    matches!(&node.expr, Expr::Call(call) if call.func_name == operators::ADD)
}

fn is_accumulator(node: &IdedExpr) -> bool {
    matches!(&node.expr, Expr::Ident(name) if name == ACCUMULATOR)
}

fn wrap(node: &mut IdedExpr, function: &str) {
    *node = call(function, vec![std::mem::take(node)]);
}
