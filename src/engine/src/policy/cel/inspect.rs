//! Finds at compile time what the library would find only while running.

use kube::core::cel::cel::IdedExpr;
use kube::core::cel::cel::common::ast::{CallExpr, Expr, LiteralValue, SelectExpr};
use machineguard_model::text::{did_you_mean, quoted};

use super::error::CompileError;
use super::library::exists;
use super::tree::{MAX_DEPTH, children};

/// The variables that an expression may name.
const NAMES: [&str; 7] =
    ["object", "oldObject", "request", "providerSpec", "replicas", "flavor", "image"];

/// The fields of a variable, where they are the same for every object.
fn fields_of(variable: &str) -> Option<&'static [&'static str]> {
    match variable {
        "flavor" => Some(&["name", "vcpus", "memoryMiB", "gpus", "architecture"]),
        "image" => Some(&["id", "name", "owner", "tags", "deprecated", "age"]),
        "request" => Some(&["operation", "kind", "namespace", "name", "userInfo"]),
        _ => None,
    }
}

/// The variables that the expression names. Also rewrites `sets.contains(…)` and the like as plain
/// calls, so that nothing later mistakes `sets` for a variable.
pub(super) fn variables_in(
    tree: &mut IdedExpr,
    source: &str,
) -> Result<Vec<&'static str>, CompileError> {
    let mut inspector = Inspector { source, locals: Vec::new(), used: Vec::new() };
    inspector.visit(tree, 1)?;
    Ok(inspector.used)
}

struct Inspector<'a> {
    source: &'a str,
    locals: Vec<String>,
    used: Vec<&'static str>,
}

impl Inspector<'_> {
    fn visit(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), CompileError> {
        if depth > MAX_DEPTH {
            return Err(CompileError::TooDeep);
        }
        match &mut node.expr {
            Expr::Ident(name) => self.variable(name)?,
            Expr::Call(call) => self.function(call)?,
            Expr::Select(select) => self.field(select)?,
            Expr::Struct(message) => {
                return Err(self.at(&message.type_name, "there are no message types".to_owned()));
            }
            Expr::Comprehension(each) => {
                self.visit(&mut each.iter_range, depth + 1)?;
                self.locals.extend([each.iter_var.clone(), each.accu_var.clone()]);
                for part in [
                    &mut each.accu_init,
                    &mut each.loop_cond,
                    &mut each.loop_step,
                    &mut each.result,
                ] {
                    self.visit(part, depth + 1)?;
                }
                self.locals.truncate(self.locals.len().saturating_sub(2));
                return Ok(());
            }
            _ => {}
        }
        children(node).into_iter().try_for_each(|child| self.visit(child, depth + 1))
    }

    fn variable(&mut self, name: &String) -> Result<(), CompileError> {
        match NAMES.into_iter().find(|known| known == name) {
            _ if self.locals.contains(name) => {}
            Some(known) if self.used.contains(&known) => {}
            Some(known) => self.used.push(known),
            None => {
                let hint = did_you_mean(name, NAMES);
                return Err(self.at(name, format!("there is no variable {}{hint}", quoted(name))));
            }
        }
        Ok(())
    }

    fn field(&self, select: &SelectExpr) -> Result<(), CompileError> {
        let (Expr::Ident(variable), field) = (&select.operand.expr, &select.field) else {
            return Ok(());
        };
        match fields_of(variable).filter(|_| !self.locals.contains(variable)) {
            Some(known) if !known.contains(&field.as_str()) => {
                let hint = did_you_mean(field, known.iter().copied());
                let message = format!("{variable} has no field {}{hint}", quoted(field));
                Err(self.at(&format!("{variable}.{field}"), message))
            }
            _ => Ok(()),
        }
    }

    fn function(&self, call: &mut CallExpr) -> Result<(), CompileError> {
        if let Some(Expr::Ident(library)) = call.target.as_ref().map(|target| &target.expr) {
            let qualified = format!("{library}.{}", call.func_name);
            if exists(&qualified) {
                (call.func_name, call.target) = (qualified, None);
            }
        }
        let name = &call.func_name;
        let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic());
        if !is_operator && !exists(name) {
            return Err(self.at(name, format!("there is no function {}", quoted(name))));
        }
        if name == "format" && !call.target.as_deref().is_some_and(is_bounded_format) {
            return Err(self
                .at(name, "format needs a literal string, with precisions under 100".to_owned()));
        }
        Ok(())
    }

    /// The tree keeps no positions, so this is where the name first occurs as a whole word.
    fn at(&self, name: &str, message: String) -> CompileError {
        let in_word = |c: char| c.is_alphanumeric() || c == '_';
        let whole = |offset: &usize| {
            !self.source.split_at(*offset).0.ends_with(in_word)
                && !self.source.split_at(offset + name.len()).1.starts_with(in_word)
        };
        let offset = self.source.match_indices(name).map(|(offset, _)| offset).find(whole);
        CompileError::at(self.source, offset.unwrap_or_default(), message)
    }
}

/// A precision decides how much one call allocates.
fn is_bounded_format(format: &IdedExpr) -> bool {
    let Expr::Literal(LiteralValue::String(text)) = &format.expr else { return false };
    text.inner()
        .split("%.")
        .skip(1)
        .all(|rest| rest.chars().take_while(char::is_ascii_digit).count() < 3)
}
