//! What a request to the Kubernetes API asks for. Pure.

use std::collections::HashMap;

use hyper::Uri;
use machineguard_cluster::NEVER_GATHERED;
use serde_json::Value;

use crate::kinds;
use crate::layout::Gap;

#[derive(Clone, Default)]
pub struct Query {
    /// Empty for the core group.
    pub group: String,
    pub resource: String,
    pub namespace: Option<String>,
    /// From the path, or from a field selector.
    pub name: Option<String>,
    requirements: Vec<Requirement>,
}

pub enum Verb {
    Get,
    List,
    Log,
}

pub struct Request {
    pub verb: Verb,
    pub api_version: String,
    pub query: Query,
    pub parameters: HashMap<String, String>,
}

/// One term of a label selector or of a field selector.
#[derive(Clone)]
struct Requirement {
    pointer: String,
    /// `None` for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
    /// A field that is unset equals the empty text. A label does not.
    is_field: bool,
}

impl Request {
    /// `None` for what no gathering can answer, such as a watch.
    pub fn parse(uri: &Uri) -> Option<Self> {
        let pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let parameters = HashMap::from_iter(pairs.into_owned());
        let path = Vec::from_iter(uri.path().split('/').skip(1));
        let (group, api_version, path) = match path.as_slice() {
            ["api", version, rest @ ..] => ("", (*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (*group, format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, path) = match path {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some(*namespace), rest),
            _ => (None, path),
        };
        let (verb, resource, name) = match path {
            [resource] if !parameters.contains_key("watch") => (Verb::List, resource, None),
            [resource, name] => (Verb::Get, resource, Some((*name).to_owned())),
            [resource @ "pods", name, "log"] => (Verb::Log, resource, Some((*name).to_owned())),
            _ => return None,
        };
        let selector = |key: &str, is_field| {
            let terms = terms(parameters.get(key).map_or("", String::as_str));
            terms.map(move |term| Requirement::parse(term, is_field))
        };
        let requirements =
            Vec::from_iter(selector("labelSelector", false).chain(selector("fieldSelector", true)));
        let by_name = requirements.iter().filter(|it| it.pointer == "/metadata/name");
        let name = name.or_else(|| by_name.filter_map(Requirement::only_value).next().cloned());
        let query = Query { name, requirements, ..Query::of(group, resource, namespace) };
        Some(Self { verb, api_version, query, parameters })
    }

    pub fn number(&self, key: &str) -> Option<usize> {
        self.parameters.get(key)?.parse().ok()
    }

    pub fn flag(&self, key: &str) -> bool {
        self.parameters.get(key).is_some_and(|value| value == "true")
    }
}

impl Query {
    pub fn of(group: &str, resource: &str, namespace: Option<&str>) -> Self {
        let (group, resource) = (group.to_owned(), resource.to_owned());
        Self { group, resource, namespace: namespace.map(str::to_owned), ..Self::default() }
    }

    pub fn selects(&self, object: &Value) -> bool {
        let name = object.pointer("/metadata/name");
        self.name.as_ref().is_none_or(|wanted| name.is_some_and(|name| name == wanted))
            && self.requirements.iter().all(|requirement| requirement.holds(object))
    }

    /// The namespace, if the query is for every pod in one.
    pub fn all_pods_in(&self) -> Option<&str> {
        let is_all = self.resource == "pods" && self.name.is_none() && self.requirements.is_empty();
        self.namespace.as_deref().filter(|_| is_all)
    }

    /// Words that the text of every selected object has, however YAML writes them.
    pub fn needles(&self) -> Vec<String> {
        let values = self.requirements.iter().filter_map(Requirement::only_value);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.');
        values.chain(&self.name).filter(|it| it.chars().all(is_plain)).cloned().collect()
    }

    /// `Events in default`.
    pub fn subject(&self) -> String {
        let place = self.namespace.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
        format!("{}{place}", kinds::plural(&self.resource))
    }

    pub fn none_gathered(&self) -> Gap {
        format!("{NEVER_GATHERED} {}", self.subject())
    }
}

/// Splits at the commas that are outside parentheses.
fn terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    let terms = selector.split(move |c| {
        in_set = c == '(' || (in_set && c != ')');
        c == ',' && !in_set
    });
    terms.map(str::trim).filter(|term| !term.is_empty())
}

impl Requirement {
    fn parse(term: &str, is_field: bool) -> Self {
        let operators =
            [("!=", true), ("==", false), ("=", false), (" notin ", true), (" in ", false)];
        let compared = operators.into_iter().find_map(|(operator, is_negated)| {
            let (key, values) = term.split_once(operator)?;
            let values = values.trim_matches([' ', '(', ')']).split(',');
            Some((key.trim(), Some(values.map(|it| it.trim().to_owned()).collect()), is_negated))
        });
        let (key, values, is_negated) =
            compared.unwrap_or((term.trim_start_matches('!'), None, term.starts_with('!')));
        let pointer = if is_field {
            format!("/{}", key.replace('.', "/"))
        } else {
            format!("/metadata/labels/{}", key.replace('/', "~1"))
        };
        Self { pointer, values, is_negated, is_field }
    }

    fn only_value(&self) -> Option<&String> {
        match self.values.as_deref()? {
            [value] if !self.is_negated => Some(value),
            _ => None,
        }
    }

    fn holds(&self, object: &Value) -> bool {
        let value = object.pointer(&self.pointer).and_then(Value::as_str);
        let value = value.or(self.is_field.then_some(""));
        let is_among =
            |value| self.values.as_ref().is_none_or(|all| all.iter().any(|it| it == value));
        value.is_some_and(is_among) != self.is_negated
    }
}

#[cfg(test)]
mod tests {
    use kube::api::ListParams;
    use serde_json::json;

    use super::*;

    #[test]
    fn selectors_select_as_the_api_server_does() {
        let labels = json!({"a.io/role": "master", "empty": ""});
        let pod = json!({"metadata": {"name": "p", "labels": labels}, "spec": {"nodeName": "n"}});
        let (labels, fields) =
            (|it| ListParams::default().labels(it), |it| ListParams::default().fields(it));
        let cases = [
            (labels("a.io/role=master,empty"), true),
            (labels("a.io/role in (infra, master),!other"), true),
            (labels("other!=x,other notin (a,b)"), true),
            (labels("a.io/role notin (infra,master)"), false),
            (labels("other="), false),
            (labels("!empty"), false),
            (fields("spec.nodeName==n,status.phase!=Failed,status.phase="), true),
            (fields("metadata.name=q"), false),
        ];
        for (params, expected) in cases {
            let request = kube::core::Request::new("/api/v1/pods").list(&params).unwrap();
            let query = Request::parse(request.uri()).unwrap().query;
            assert_eq!(query.selects(&pod), expected, "{}", request.uri());
        }
    }
}
