//! Finds what would keep an expression from doing what it says: a field that no object has, a wrong
//! type, or a bad literal. Where a type is not known, it finds nothing.

mod calls;
mod literals;
mod presence;
mod schema;
mod signatures;
mod types;

use cel::IdedExpr;
use cel::common::ast::{
    ComprehensionExpr, EntryExpr, Expr, ListExpr, LiteralValue, MapExpr, SourceInfo, operators,
};
use presence::Presence;
pub(crate) use schema::{Schema, VARIABLES, fixed_fields};
pub(crate) use signatures::function_names;
pub(crate) use types::KEPT_MAPS;
use types::{BOOL, INT, NULL, STRING, Type};

use super::error::CompileError;
use super::tree::literal_text;

const MAX_FAULTS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Condition,
    Message,
}

/// The type of what each call of `sum` adds up, by its node. An empty list does not show it.
pub(super) type Sums = Vec<(u64, String)>;

pub(super) fn check(
    tree: &IdedExpr,
    positions: &SourceInfo,
    purpose: Purpose,
    schema: &Schema,
) -> (Vec<CompileError>, Sums) {
    let (locals, faults, sums, presence, reads, cost_of_patterns) = Default::default();
    let source = &positions.source;
    let mut checker = Checker {
        schema,
        purpose,
        source,
        locals,
        reads,
        faults,
        sums,
        presence,
        cost_of_patterns,
    };
    checker.expect(tree, if purpose == Purpose::Condition { &BOOL } else { &STRING });
    checker.faults.extend(checker.presence.faults());
    checker.faults.truncate(MAX_FAULTS);
    let located = checker.faults.into_iter().map(|(id, message)| {
        let (offset, _) = positions.offset_for(id).unwrap_or_default();
        CompileError::at(&positions.source, offset as usize, message)
    });
    (located.collect(), checker.sums)
}

struct Checker<'a> {
    schema: &'a Schema,
    purpose: Purpose,
    source: &'a str,
    locals: Vec<Local<'a>>,
    /// How often a variable has been named. Kubernetes knows no types of those, and so is strict
    /// about mixing types only where an expression names none.
    reads: usize,
    /// By the id of a node.
    faults: Vec<(u64, String)>,
    sums: Sums,
    presence: Presence,
    cost_of_patterns: usize,
}

struct Local<'a> {
    name: &'a str,
    kind: Type,
    /// What it takes in turn, if it runs over literal texts.
    texts: Vec<&'a str>,
}

impl<'a> Checker<'a> {
    /// Gives a type that fits anything, so that one slip is one fault.
    fn fault(&mut self, node: &IdedExpr, message: String) -> Type {
        if self.faults.len() < MAX_FAULTS && self.faults.iter().all(|(_, it)| *it != message) {
            self.faults.push((node.id, message));
        }
        Type::Dyn
    }

    fn expect(&mut self, node: &'a IdedExpr, wanted: &Type) {
        if let Expr::Call(call) = &node.expr
            && let (operators::CONDITIONAL, [condition, a, b]) = (&*call.func_name, &*call.args)
        {
            self.condition(condition);
            self.expect(a, wanted);
            return self.expect(b, wanted);
        }
        let found = self.visit(node);
        if !found.fits(wanted) {
            let hint = optional_hint([&found]);
            self.fault(node, format!("{} is {found}, not {wanted}{hint}", name_of(node)));
        }
    }

    fn condition(&mut self, node: &'a IdedExpr) {
        self.presence.choices.push(node.id);
        if let Expr::Call(call) = &node.expr {
            let operands = call.target.as_deref().into_iter().chain(&call.args);
            self.presence.choices.extend(operands.map(|it| it.id));
        }
        self.expect(node, &BOOL);
    }

    fn visit(&mut self, node: &'a IdedExpr) -> Type {
        match &node.expr {
            Expr::Literal(literal) => match literal {
                LiteralValue::Boolean(_) => BOOL,
                LiteralValue::Bytes(_) => Type::Named("bytes"),
                LiteralValue::Double(_) => Type::Named("double"),
                LiteralValue::Int(_) => INT,
                LiteralValue::Null => NULL,
                LiteralValue::String(_) => STRING,
                LiteralValue::UInt(_) => Type::Named("uint"),
            },
            Expr::Ident(name) => {
                let local = self.local(name).map(|local| local.kind.clone());
                let variable = local.or_else(|| self.schema.variable(name));
                self.reads += usize::from(variable.is_some());
                variable.unwrap_or(Type::Named("type"))
            }
            Expr::Select(select) => {
                let field = self.step(&select.operand, false, |this, owner| {
                    this.field(node, &select.operand, owner, &select.field)
                });
                self.presence.tests.extend(select.test.then_some(node.id));
                if select.test { BOOL } else { field }
            }
            Expr::List(list) => {
                let reads = self.reads;
                let items = self.items(list);
                Type::list(self.common(node, reads, &items))
            }
            Expr::Map(map) => self.map(node, map),
            Expr::Call(call) => self.operator(node, call).unwrap_or_else(|| self.call(node, call)),
            Expr::Comprehension(each) => self.comprehension(each),
            Expr::Struct(_) | Expr::Unspecified => Type::Dyn,
        }
    }

    fn local(&self, name: &str) -> Option<&Local<'a>> {
        self.locals.iter().rfind(|local| local.name == name)
    }

    /// Once a step is optional, so is the rest of its path.
    fn step(
        &mut self,
        operand: &'a IdedExpr,
        is_optional: bool,
        take: impl FnOnce(&mut Self, &Type) -> Type,
    ) -> Type {
        match self.visit(operand) {
            Type::Optional(owner) => Type::optional(take(self, &owner)),
            owner if is_optional => Type::optional(take(self, &owner)),
            owner => take(self, &owner),
        }
    }

    fn field(&mut self, node: &IdedExpr, operand: &IdedExpr, owner: &Type, name: &str) -> Type {
        self.presence.note(node.id, owner, name);
        let found = owner.field(name);
        found.unwrap_or_else(|fault| self.fault(node, format!("{} {fault}", name_of(operand))))
    }

    /// The type of the fields that `key` is known to name, if `owner` has fields.
    fn named_fields(
        &mut self,
        operand: &IdedExpr,
        owner: &Type,
        key: &'a IdedExpr,
    ) -> Option<Type> {
        owner.fields().next()?;
        let names = match &key.expr {
            Expr::Ident(name) => self.local(name)?.texts.clone(),
            _ => Vec::from_iter(literal_text(key)),
        };
        Type::one_of(names.into_iter().map(|name| self.field(key, operand, owner, name)))
    }

    fn index(
        &mut self,
        node: &IdedExpr,
        operand: &IdedExpr,
        owner: &Type,
        key: &'a IdedExpr,
    ) -> Type {
        let key_type = self.visit(key);
        let entry = self.named_fields(operand, owner, key).or_else(|| {
            owner.part(|it| {
                let (known, value) = keys_and_values(it)?;
                (key_type != NULL && known.compares_with(&key_type)).then_some(value)
            })
        });
        entry.unwrap_or_else(|| self.fault(node, format!("wrong types: {owner}[{key_type}]")))
    }

    fn items(&mut self, list: &'a ListExpr) -> Vec<Type> {
        let items = list.elements.iter().enumerate();
        items
            .map(|(index, item)| self.entry(item, list.optional_indices.contains(&index)))
            .collect()
    }

    fn entry(&mut self, node: &'a IdedExpr, is_optional: bool) -> Type {
        match self.visit(node) {
            found if !is_optional || found == Type::Dyn => found,
            Type::Optional(inner) => (*inner).clone(),
            found => self.fault(node, format!("{} is {found}, not an optional", name_of(node))),
        }
    }

    fn map(&mut self, node: &IdedExpr, map: &'a MapExpr) -> Type {
        let (reads, mut keys, mut values) = (self.reads, Vec::new(), Vec::new());
        for entry in &map.entries {
            if let EntryExpr::MapEntry(entry) = &entry.expr {
                keys.push(self.visit(&entry.key));
                values.push(self.entry(&entry.value, entry.optional));
            }
        }
        Type::map(self.common(node, reads, &keys), self.common(node, reads, &values))
    }

    /// Of types that were found since the count of `reads`.
    fn common(&mut self, node: &IdedExpr, reads: usize, types: &[Type]) -> Type {
        let mut common = Type::Nothing;
        for next in types {
            common = match common.common(next) {
                Some(common) => common,
                None if reads < self.reads || common.fits(next) => return Type::Dyn,
                None => return self.fault(node, format!("{common} and {next} cannot be mixed")),
            };
        }
        common
    }

    fn comprehension(&mut self, each: &'a ComprehensionExpr) -> Type {
        let range = self.visit(&each.iter_range);
        let keys = |it: &Type| keys_and_values(it).map(|(key, _)| key);
        let first = if each.iter_var2.is_some() { range.part(keys) } else { range.part(members) };
        let first = first.unwrap_or_else(|| {
            let (name, hint) = (name_of(&each.iter_range), optional_hint([&range]));
            self.fault(&each.iter_range, format!("{name} is {range}, not a list or a map{hint}"))
        });
        let second = range.part(|it| keys_and_values(it).map(|(_, value)| value));

        let (start, outer) = (self.visit(&each.accu_init), self.locals.len());
        let local = |name: &'a str, kind| Local { name, kind, texts: Vec::new() };
        self.locals.push(local(&each.accu_var, start.clone()));
        match &each.iter_var2 {
            Some(name) => self
                .locals
                .extend([local(&each.iter_var, first), local(name, second.unwrap_or(Type::Dyn))]),
            None => {
                let texts = literals::texts(&each.iter_range);
                self.locals.push(Local { name: &each.iter_var, kind: first, texts });
            }
        }
        let end = self.visit(&each.loop_step).common(&start).unwrap_or(Type::Dyn);
        self.locals.truncate(outer);
        self.locals.push(local(&each.accu_var, end));
        let result = self.visit(&each.result);
        self.locals.truncate(outer);
        result
    }
}

fn keys_and_values(collection: &Type) -> Option<(Type, Type)> {
    match collection {
        Type::List(item) => Some((INT, (**item).clone())),
        Type::Map(key, value) => Some(((**key).clone(), (**value).clone())),
        Type::Record(_) => Some((STRING, Type::Dyn)),
        _ => None,
    }
}

/// What `in` looks through: a list's items, or a map's keys.
fn members(collection: &Type) -> Option<Type> {
    let (key, value) = keys_and_values(collection)?;
    Some(if matches!(collection, Type::List(_)) { value } else { key })
}

fn optional_hint<'t>(types: impl IntoIterator<Item = &'t Type>) -> &'static str {
    let has_optional = types.into_iter().any(|it| matches!(it, Type::Optional(_)));
    if has_optional { "; give the optional an orValue(…)" } else { "" }
}

/// As the user wrote it, if it is a path.
fn name_of(node: &IdedExpr) -> String {
    fn path(node: &IdedExpr) -> Option<String> {
        match &node.expr {
            Expr::Ident(name) => Some(name.clone()),
            Expr::Select(select) => Some(format!("{}.{}", path(&select.operand)?, select.field)),
            Expr::Call(call) => match (call.func_name.as_str(), &*call.args) {
                (operators::OPT_SELECT, [owner, key]) => {
                    Some(format!("{}.?{}", path(owner)?, literal_text(key)?))
                }
                (operators::INDEX | operators::OPT_INDEX, [owner, _]) => {
                    Some(format!("{}[…]", path(owner)?))
                }
                _ => None,
            },
            _ => None,
        }
    }
    path(node).unwrap_or_else(|| "the value".to_owned())
}
