//! The types of operators and of calls.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, operators};
use machineguard_model::text::quoted;

use super::types::{BOOL, STRING, Type};
use super::{
    Checker, Purpose, function_names, literals, members, name_of, optional_hint, signatures,
};
use crate::policy::cel::tree::{MAP_INSERT, literal_text};

impl<'a> Checker<'a> {
    /// Those that no signature can describe.
    pub(super) fn operator(&mut self, node: &'a IdedExpr, call: &'a CallExpr) -> Option<Type> {
        let (name, reads) = (call.func_name.as_str(), self.reads);
        Some(match (name, &*call.args) {
            (
                operators::LOGICAL_AND
                | operators::LOGICAL_OR
                | operators::LOGICAL_NOT
                | operators::NOT_STRICTLY_FALSE,
                operands,
            ) => {
                operands.iter().for_each(|operand| self.expect(operand, &BOOL));
                BOOL
            }
            (operators::CONDITIONAL, [condition, a, b]) => {
                self.condition(condition);
                let (reads, branches) = (self.reads, [self.visit(a), self.visit(b)]);
                self.common(node, reads, &branches)
            }
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [operand, key]) => {
                self.step(operand, name != operators::INDEX, |this, owner| {
                    match literal_text(key) {
                        Some(field) => this.field(node, operand, owner, field),
                        None => this.index(node, operand, owner, key),
                    }
                })
            }
            (operators::EQUALS | operators::NOT_EQUALS | operators::IN, [left, right]) => {
                let (a, b) = (self.visit(left), self.visit(right));
                let mut other = Some(b.clone());
                if name == operators::IN {
                    self.named_fields(right, &b, left);
                    self.presence.tests.extend(literal_text(left).map(|_| left.id));
                    other = b.part(members);
                }
                let is_strict = reads == self.reads;
                if !other
                    .is_some_and(|it| if is_strict { a.fits(&it) } else { a.compares_with(&it) })
                {
                    self.wrong_types(node, call, &[a, b]);
                }
                if let Some(fault) = self.slip(left, right).or_else(|| self.slip(right, left)) {
                    self.fault(node, fault);
                }
                BOOL
            }
            (MAP_INSERT, [_, key, value]) => Type::map(self.visit(key), self.visit(value)),
            (MAP_INSERT, [_, entries]) => self.visit(entries),
            ("format", [values]) => {
                let (template, Expr::List(list)) = (call.target.as_deref()?, &values.expr) else {
                    return None;
                };
                self.expect(template, &STRING);
                let types = self.items(list);
                let known = list.optional_indices.is_empty().then_some(&*types);
                if let Some(fault) = literals::format_fault(template, known) {
                    self.fault(node, fault);
                }
                STRING
            }
            _ => return None,
        })
    }

    /// In the literal `words` that `field` is compared with.
    fn slip(&self, mut field: &IdedExpr, words: &IdedExpr) -> Option<String> {
        let mut words = literals::texts(words);
        if let Expr::Call(call) = &field.expr
            && ["orValue", "value"].contains(&call.func_name.as_str())
        {
            words.retain(|word| call.args.first().and_then(literal_text) != Some(word));
            field = call.target.as_deref()?;
        }
        let path = name_of(field);
        let is_local = self.local(path.split('.').next()?).is_some();
        literals::word_fault(&path, &words, self.source).filter(|_| !is_local)
    }

    pub(super) fn call(&mut self, node: &'a IdedExpr, call: &'a CallExpr) -> Type {
        let (name, reads) = (call.func_name.as_str(), self.reads);
        let args = Vec::from_iter(call.target.as_deref().into_iter().chain(&call.args));
        let types = Vec::from_iter(args.iter().map(|arg| self.visit(arg)));
        match (name, &*types, self.purpose) {
            (operators::ADD, [Type::List(a), Type::List(b)], _) => {
                return Type::list(self.common(node, reads, &[(**a).clone(), (**b).clone()]));
            }
            ("flatten", [Type::List(items)], _) if matches!(**items, Type::List(_)) => {
                return (**items).clone();
            }
            ("hasValue", ..) => self.presence.tests.extend(args.first().map(|it| it.id)),
            // Kubernetes has more fields in it, so that `has()` would differ for one that we lack.
            ("dyn", [request], _) if args.iter().all(|it| name_of(it) == "request") => {
                return request.clone();
            }
            ("sum", [Type::List(item)], _) => self.sums.push((node.id, item.to_string())),
            // A message may well show a word where a number is missing.
            ("orValue", [Type::Optional(a), b], Purpose::Message) if !a.fits(b) => {
                return Type::Dyn;
            }
            ("validate", _, Purpose::Message) => return Type::optional(Type::list(STRING)),
            _ => {}
        }
        let Some(result) = signatures::result(name, call.target.is_some(), &types) else {
            return self.wrong_types(node, call, &types);
        };
        if let Some(fault) = literals::fault(name, &args, &mut self.cost_of_patterns) {
            self.fault(node, fault);
        }
        result
    }

    fn wrong_types(&mut self, node: &IdedExpr, call: &CallExpr, types: &[Type]) -> Type {
        let name = call.func_name.as_str();
        let listed = |types: &[Type]| Vec::from_iter(types.iter().map(Type::to_string)).join(", ");
        let is_function = name.starts_with(char::is_alphabetic);
        if is_function && function_names().all(|known| known != name) {
            let name = name.replace("@max", "greatest").replace("@min", "least");
            return self.fault(node, format!("Kubernetes has no function {}", quoted(&name)));
        }
        let shown = match types {
            [a, b] if !is_function => format!("{a} {} {b}", name.trim_matches(['_', '@'])),
            [receiver, rest @ ..] if call.target.is_some() => {
                format!("{receiver}.{name}({})", listed(rest))
            }
            _ => format!("{}({})", name.trim_matches('_'), listed(types)),
        };
        let hint = match (name, types) {
            ("contains", [Type::List(_) | Type::Map(..), _]) => "; write `x in y`",
            ("orValue" | "or", _) => "",
            _ => optional_hint(types),
        };
        self.fault(node, format!("wrong types: {shown}{hint}"))
    }
}
