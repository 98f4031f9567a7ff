//! What is known of a value before an expression runs.

use std::fmt;
use std::sync::Arc;

use machineguard_model::text::{did_you_mean, quoted};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// Could be anything.
    Dyn,
    /// What an empty list, map or optional holds.
    Nothing,
    Named(&'static str),
    List(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Optional(Arc<Type>),
    Record(Arc<Record>),
    /// Where the kinds or the clouds differ.
    OneOf(Vec<Type>),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub fields: Vec<(&'static str, Type)>,
    /// Whether it may have fields that we do not know, so that only a likely slip is refused.
    pub is_open: bool,
    /// Whether it is of the variable `providerSpec`, which has even its empty lists.
    pub is_decoded: bool,
}

/// The maps of a spec that an expression sees whole, even when they are empty.
pub(crate) const KEPT_MAPS: [&str; 2] = ["serverMetadata", "additionalTags"];

pub(super) const BOOL: Type = Type::Named("bool");
pub(super) const INT: Type = Type::Named("int");
pub(super) const STRING: Type = Type::Named("string");
pub(super) const NULL: Type = Type::Named("null");

impl Type {
    pub fn list(item: Self) -> Self {
        Self::List(item.into())
    }

    pub fn map(key: Self, value: Self) -> Self {
        // A type that held itself twice could double with each macro.
        let key = if matches!(key, Self::Named(_) | Self::Nothing) { key } else { Self::Dyn };
        Self::Map(key.into(), value.into())
    }

    pub fn optional(inner: Self) -> Self {
        Self::Optional(inner.into())
    }

    pub fn record(fields: impl IntoIterator<Item = (&'static str, Self)>, is_open: bool) -> Self {
        Self::Record(
            Record { fields: fields.into_iter().collect(), is_open, is_decoded: false }.into(),
        )
    }

    pub fn decoded(fields: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        let fields = fields.into_iter().collect();
        Self::Record(Record { fields, is_open: false, is_decoded: true }.into())
    }

    /// How many of the alternatives have the field even when it is empty.
    pub fn always_having(&self, name: &str) -> usize {
        let is_kept = |(key, kind): &(&str, Self)| {
            *key == name && (matches!(kind, Self::List(_)) || KEPT_MAPS.contains(&name))
        };
        self.records().filter(|it| it.is_decoded && it.fields.iter().any(is_kept)).count()
    }

    /// `None` of no types.
    pub fn one_of(types: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut distinct = Vec::new();
        for found in types {
            for alternative in found.alternatives() {
                if !distinct.contains(alternative) {
                    distinct.push(alternative.clone());
                }
            }
        }
        match &*distinct {
            [] | [_] => distinct.pop(),
            _ if distinct.contains(&Self::Dyn) => Some(Self::Dyn),
            _ => Some(Self::OneOf(distinct)),
        }
    }

    pub fn alternatives(&self) -> &[Self] {
        match self {
            Self::OneOf(types) => types,
            _ => std::slice::from_ref(self),
        }
    }

    /// What `part` gives for the alternatives that have it.
    pub fn part(&self, part: impl Fn(&Self) -> Option<Self>) -> Option<Self> {
        Self::one_of(self.alternatives().iter().filter_map(|it| match it {
            Self::Dyn | Self::Nothing => Some(Self::Dyn),
            _ => part(it),
        }))
    }

    /// Of a list or an optional.
    pub fn content(&self) -> Option<Self> {
        self.part(|it| match it {
            Self::List(inner) | Self::Optional(inner) => Some((**inner).clone()),
            _ => None,
        })
    }

    /// Whether one value could have both types.
    pub fn fits(&self, other: &Self) -> bool {
        self.overlaps(other, &|a, b| a == b)
    }

    /// Whether values of the two types could be equal. Any field may be null, and `1 == 1.0`.
    pub fn compares_with(&self, other: &Self) -> bool {
        let is_number = |it: &Self| matches!(it, Self::Named("int" | "uint" | "double"));
        let is_nullable = |a: &Self, b: &Self| *a == NULL && !matches!(b, Self::Optional(_));
        self.overlaps(other, &|a, b| {
            a == b || (is_number(a) && is_number(b)) || is_nullable(a, b) || is_nullable(b, a)
        })
    }

    fn overlaps(&self, other: &Self, otherwise: &dyn Fn(&Self, &Self) -> bool) -> bool {
        match (self, other) {
            (Self::Dyn | Self::Nothing, _) | (_, Self::Dyn | Self::Nothing) => true,
            (Self::OneOf(types), one) | (one, Self::OneOf(types)) => {
                types.iter().any(|it| it.overlaps(one, otherwise))
            }
            (Self::List(a), Self::List(b)) | (Self::Optional(a), Self::Optional(b)) => {
                a.overlaps(b, otherwise)
            }
            (Self::Map(key, a), Self::Map(other_key, b)) => {
                key.overlaps(other_key, otherwise) && a.overlaps(b, otherwise)
            }
            (Self::Map(..) | Self::Record(_), Self::Map(..) | Self::Record(_)) => true,
            _ => otherwise(self, other),
        }
    }

    /// The type of a value that has one of the two, unless they differ.
    pub fn common(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self.clone()),
            (Self::Nothing, known) | (known, Self::Nothing) => Some(known.clone()),
            (Self::List(a), Self::List(b)) => a.common(b).map(Self::list),
            (Self::Optional(a), Self::Optional(b)) => a.common(b).map(Self::optional),
            (Self::Map(key, a), Self::Map(other_key, b)) => {
                Some(Self::map(key.common(other_key)?, a.common(b)?))
            }
            (
                Self::List(empty) | Self::Map(_, empty),
                known @ (Self::Record(_) | Self::OneOf(_)),
            )
            | (
                known @ (Self::Record(_) | Self::OneOf(_)),
                Self::List(empty) | Self::Map(_, empty),
            ) => (**empty == Self::Nothing).then(|| known.clone()),
            _ if self.is_record() && other.is_record() => {
                Self::one_of([self.clone(), other.clone()])
            }
            _ => None,
        }
    }

    fn is_record(&self) -> bool {
        self.records().count() == self.alternatives().len()
    }

    /// The error goes after the name of the value.
    pub fn field(&self, name: &str) -> Result<Self, String> {
        let found = self.part(|it| match it {
            Self::Map(key, value) => key.fits(&STRING).then(|| (**value).clone()),
            _ => it.fields().find(|(known, _)| *known == name).map(|(_, it)| it.clone()),
        });
        if let Some(found) = found {
            return Ok(found);
        }
        if self.records().next().is_none() {
            return Err(format!("is {self}, which has no field {}", quoted(name)));
        }
        let is_open = self.records().any(|record| record.is_open);
        // A new field is often named after an old one, with a word added.
        let could_be_meant = |known: &&str| !is_open || known.len().abs_diff(name.len()) <= 2;
        let mut hint =
            did_you_mean(name, self.fields().map(|(known, _)| *known).filter(could_be_meant));
        if hint.is_empty() {
            let deeper = self.path_to(name);
            hint.extend(deeper.map(|path| format!("; did you mean {}?", quoted(&path))));
        }
        match hint.as_str() {
            "" if is_open => Ok(Self::Dyn),
            "" => Err(format!("has no field {} in any object that matches", quoted(name))),
            _ => Err(format!("has no field {}{hint}", quoted(name))),
        }
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        self.alternatives().iter().filter_map(|it| match it {
            Self::Record(record) => Some(&**record),
            _ => None,
        })
    }

    pub fn fields(&self) -> impl Iterator<Item = &(&'static str, Self)> {
        self.records().flat_map(|record| &record.fields)
    }

    /// The shortest, for a field that is sought a level too high.
    fn path_to(&self, name: &str) -> Option<String> {
        let paths = self.fields().filter_map(|(key, inner)| match *key == name {
            true => Some(name.to_owned()),
            false => inner.path_to(name).map(|path| format!("{key}.{path}")),
        });
        paths.min_by_key(|path| path.matches('.').count())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dyn | Self::Nothing => f.write_str("dyn"),
            Self::Named(name) => f.write_str(name),
            Self::List(item) => write!(f, "list({item})"),
            Self::Map(key, value) => write!(f, "map({key}, {value})"),
            Self::Optional(inner) => write!(f, "optional({inner})"),
            Self::Record(_) => f.write_str("object"),
            Self::OneOf(types) => {
                let mut names = Vec::from_iter(types.iter().map(Self::to_string));
                names.dedup();
                f.write_str(&names.join(" or "))
            }
        }
    }
}
