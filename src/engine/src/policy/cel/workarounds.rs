//! Rewrites what the library evaluates otherwise than the CEL specification says.

use std::mem::take;

use kube::core::cel::cel::common::ast::{
    ComprehensionExpr, Expr, LiteralValue, MapExpr, SelectExpr, operators,
};
use kube::core::cel::cel::{
    Context, ExecutionError, FunctionContext, IdedExpr, ResolveResult, Value,
};

use super::tree::{call, children, literal};

/// No source text can name these.
const ALL: &str = "@all";
const EXISTS: &str = "@exists";

pub(super) fn register(context: &mut Context<'_>) {
    context.add_function(ALL, quantify);
    context.add_function(EXISTS, quantify);
}

pub(super) fn apply(node: &mut IdedExpr) {
    children(node).into_iter().for_each(apply);
    let replacement = match &mut node.expr {
        Expr::Select(select) => selection(select),
        Expr::Comprehension(each) => quantifier(each),
        // The library's `a.?b` fails on a missing key, which is what it is for. `a[?'b']` works.
        Expr::Call(optional) if optional.func_name == operators::OPT_SELECT => {
            if let Some(operand) = optional.args.first_mut() {
                empty_if_null(operand);
            }
            Some(call(operators::OPT_INDEX, take(&mut optional.args)))
        }
        _ => None,
    };
    if let Some(replacement) = replacement {
        *node = replacement;
    }
}

/// The library's `a.b` is `false` wherever `a` is no map. Its `a['b']` fails as it should, goes
/// through optionals, and copies nothing.
fn selection(select: &mut SelectExpr) -> Option<IdedExpr> {
    if select.test && !is_optional(&select.operand) {
        return None;
    }
    let key = literal(LiteralValue::String(take(&mut select.field).into()));
    let field = call(operators::INDEX, vec![take(&mut *select.operand), key]);
    Some(if select.test { call("hasValue", vec![field]) } else { field })
}

fn is_optional(node: &IdedExpr) -> bool {
    let Expr::Call(step) = &node.expr else { return false };
    step.func_name == operators::OPT_INDEX
        || (step.func_name == operators::INDEX && step.args.first().is_some_and(is_optional))
}

/// For `oldObject.?spec` on CREATE.
fn empty_if_null(operand: &mut IdedExpr) {
    if matches!(&operand.expr, Expr::Ident(name) if name == "oldObject") {
        let is_null = call(operators::EQUALS, vec![operand.clone(), literal(LiteralValue::Null)]);
        let empty = IdedExpr { id: 0, expr: Expr::Map(MapExpr { entries: Vec::new() }) };
        *operand = call(operators::CONDITIONAL, vec![is_null, empty, take(operand)]);
    }
}

/// The library's `all` and `exists` stop at the first error, so that one odd entry of a list would
/// hide a faulty one after it.
fn quantifier(each: &mut ComprehensionExpr) -> Option<IdedExpr> {
    let Expr::Call(step) = &mut each.loop_step.expr else { return None };
    let function = match step.func_name.as_str() {
        operators::LOGICAL_AND => ALL,
        operators::LOGICAL_OR => EXISTS,
        _ => return None,
    };
    let predicate = step.args.pop()?;
    let variable = literal(LiteralValue::String(take(&mut each.iter_var).into()));
    Some(call(function, vec![take(&mut each.iter_range), variable, predicate]))
}

fn quantify(call: &FunctionContext<'_, '_>) -> ResolveResult {
    let [range, variable, predicate] = call.args else {
        return Err(ExecutionError::NoSuchOverload);
    };
    let (items, variable) = match (call.ptx.resolve(range)?, call.ptx.resolve(variable)?) {
        (Value::List(items), Value::String(name)) => (items.to_vec(), name),
        (Value::Map(map), Value::String(name)) => (map.map.keys().map(Value::from).collect(), name),
        _ => return Err(ExecutionError::NoSuchOverload),
    };
    let decisive = call.name == EXISTS;
    let mut otherwise = Ok(Value::Bool(!decisive));
    let mut scope = call.ptx.new_inner_scope();
    for item in items {
        scope.add_variable_from_value(variable.as_str(), item);
        match scope.resolve(predicate) {
            Ok(Value::Bool(holds)) if holds == decisive => return Ok(Value::Bool(decisive)),
            Ok(Value::Bool(_)) => {}
            Ok(_) => otherwise = otherwise.and(Err(ExecutionError::NoSuchOverload)),
            Err(error) => otherwise = otherwise.and(Err(error)),
        }
    }
    otherwise
}
