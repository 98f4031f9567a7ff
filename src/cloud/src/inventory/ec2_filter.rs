//! EC2's filters: every filter must match, by any of its values, which may hold wildcards.

use machineguard_model::aws::{Filter, Image, SecurityGroup, Subnet, Tags};
use machineguard_model::facts::Unknown;
use machineguard_model::text::quoted;
use wildmatch::WildMatchPattern;

use crate::inventory::section::{Section, not_covered};

// wildmatch has no escapes, so its wildcards are two characters that EC2's XML cannot carry.
const ANY_TEXT: char = '\u{1}';
const ONE_CHARACTER: char = '\u{2}';
type Pattern = WildMatchPattern<ANY_TEXT, ONE_CHARACTER>;

/// Each `?` doubles a value's patterns.
const MAX_PATTERNS: usize = 256;

pub(crate) trait Resource: Clone + Default {
    /// What the filter called `name` tests; `None` if the record has no such attribute.
    fn attribute(&self, name: &str) -> Option<&str>;
    fn tags(&self) -> &Tags;
}

impl Resource for Image {
    fn attribute(&self, name: &str) -> Option<&str> {
        Some(match name {
            "image-id" => &self.id,
            "name" => &self.name,
            "owner-id" => &self.owner,
            "architecture" => &self.architecture,
            "root-device-name" => &self.root_device_name,
            // No current instance type boots another kind, so no record says.
            "virtualization-type" => "hvm",
            "state" if self.is_available() => "available",
            "state" => &self.state,
            _ => return None,
        })
    }

    fn tags(&self) -> &Tags {
        &self.tags
    }
}

impl Resource for Subnet {
    fn attribute(&self, name: &str) -> Option<&str> {
        Some(match name {
            "subnet-id" => &self.id,
            "vpc-id" => &self.vpc,
            "availability-zone" | "availabilityZone" => &self.zone,
            "cidr-block" | "cidr" | "cidrBlock" => &self.cidr,
            _ => return None,
        })
    }

    fn tags(&self) -> &Tags {
        &self.tags
    }
}

impl Resource for SecurityGroup {
    fn attribute(&self, name: &str) -> Option<&str> {
        Some(match name {
            "group-id" => &self.id,
            "group-name" => &self.name,
            "vpc-id" => &self.vpc,
            _ => return None,
        })
    }

    fn tags(&self) -> &Tags {
        &self.tags
    }
}

pub(crate) fn select<R: Resource>(
    section: &Section<'_, R>,
    filters: &[Filter],
) -> Result<Vec<R>, Unknown> {
    let compile = |filter| {
        Matcher::new::<R>(filter).ok_or_else(|| {
            not_covered(format!("cannot evaluate the filter {}", quoted(&filter.name)))
        })
    };
    let matchers = filters.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
    section.filter(
        |record| matchers.iter().all(|it| it.matches(record)),
        |record| matchers.iter().map(|it| it.name).find(|name| record.attribute(name) == Some("")),
    )
}

struct Matcher<'a> {
    name: &'a str,
    patterns: Vec<Pattern>,
}

impl<'a> Matcher<'a> {
    fn new<R: Resource>(filter: &'a Filter) -> Option<Self> {
        let name = filter.name.as_str();
        let known = name.starts_with("tag:")
            || matches!(name, "tag-key" | "tag-value")
            || R::default().attribute(name).is_some();
        let patterns: Vec<_> =
            filter.values.iter().map(|value| patterns(value)).collect::<Option<_>>()?;
        (known && !patterns.is_empty()).then(|| Self { name, patterns: patterns.concat() })
    }

    fn matches(&self, record: &impl Resource) -> bool {
        let matches = |text: &str| self.patterns.iter().any(|pattern| pattern.matches(text));
        match (self.name, self.name.strip_prefix("tag:")) {
            (_, Some(key)) => record.tags().get(key).is_some_and(|value| matches(value)),
            ("tag-key", _) => record.tags().keys().any(|key| matches(key)),
            ("tag-value", _) => record.tags().values().any(|value| matches(value)),
            (name, _) => record.attribute(name).is_some_and(matches),
        }
    }
}

/// In EC2, `*` is any text, `?` is one character or none, and a backslash escapes.
fn patterns(value: &str) -> Option<Vec<Pattern>> {
    let mut variants = vec![String::new()];
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        let next = match character {
            '?' if variants.len() < MAX_PATTERNS => {
                let longer: Vec<_> =
                    variants.iter().map(|variant| format!("{variant}{ONE_CHARACTER}")).collect();
                variants.extend(longer);
                continue;
            }
            '?' | ANY_TEXT | ONE_CHARACTER => return None,
            '*' => ANY_TEXT,
            '\\' => characters.next().filter(|escaped| matches!(escaped, '*' | '?' | '\\'))?,
            literal => literal,
        };
        variants.iter_mut().for_each(|variant| variant.push(next));
    }
    Some(variants.iter().map(|variant| Pattern::new(variant)).collect())
}
