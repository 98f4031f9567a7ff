use std::fmt;

use super::NeutronResource;
use crate::text::quoted;

/// The query parameters of a Neutron listing. The empty filter matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Filter(Vec<(&'static str, String)>);

impl Filter {
    pub fn by_id(id: &str) -> Self {
        Self::default().with("id", id)
    }

    /// Adds a parameter, unless it is empty: Neutron would match that against the empty string.
    #[must_use]
    pub fn with(mut self, key: &'static str, value: &str) -> Self {
        if !value.is_empty() {
            self.0.push((key, value.to_owned()));
        }
        self
    }

    #[must_use]
    pub(crate) fn without(&self, keys: &[&str]) -> Self {
        Self(self.0.iter().filter(|(key, _)| !keys.contains(key)).cloned().collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| value.as_str())
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(key, value)| (*key, value.as_str()))
    }

    /// Whether Neutron would list `resource` for this filter.
    pub fn matches(&self, resource: &NeutronResource) -> bool {
        self.parameters().all(|(key, wanted)| {
            let tagged =
                || wanted.split(',').map(|tag| resource.tags.iter().any(|own| same_name(own, tag)));
            match key {
                "tags" => tagged().all(|has| has),
                "tags-any" => tagged().any(|has| has),
                "not-tags" => !tagged().all(|has| has),
                "not-tags-any" => !tagged().any(|has| has),
                "ip_version" => wanted.parse() == Ok(resource.ip_version),
                _ => resource.attribute(key).is_none_or(|value| same_name(value, wanted)),
            }
        })
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms: Vec<String> =
            self.parameters().map(|(key, value)| format!("{key}={}", quoted(value))).collect();
        if terms.is_empty() {
            f.write_str("an empty filter")
        } else {
            f.write_str(&terms.join(" "))
        }
    }
}

/// Equal as the usual OpenStack database collation has it: case and trailing spaces aside.
pub fn same_name(a: &str, b: &str) -> bool {
    let folded = |name| str::trim_end_matches(name, ' ').chars().flat_map(char::to_lowercase);
    folded(a).eq(folded(b))
}
