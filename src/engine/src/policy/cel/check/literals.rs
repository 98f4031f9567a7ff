//! Literal arguments that make a call fail whenever it runs.

use cel::common::ast::Expr;
use cel::{IdedExpr, Value};
use machineguard_model::Kind;
use machineguard_model::machine_api::aws;
use machineguard_model::text::{counted, near_matches, quoted};

use super::types::Type;
use super::{schema, signatures};
use crate::policy::cel::library::format::{self, Piece};
use crate::policy::cel::library::pattern::{MAX_COST, TOO_LARGE};
use crate::policy::cel::library::{quantity, refusal, regex};
use crate::policy::cel::tree::literal_text;

/// The receiver is the first of `args`. `cost` is that of the expression's patterns so far.
pub(super) fn fault(function: &str, args: &[&IdedExpr], cost: &mut usize) -> Option<String> {
    match (function, args) {
        (_, [_, pattern, ..]) if regex::SEARCHES.contains(&function) && *cost <= MAX_COST => {
            let pattern = literal_text(pattern)?;
            match regex::cost(pattern) {
                Err(cause) if cause != TOO_LARGE => {
                    return Some(format!(
                        "{} is not a regular expression: {cause}",
                        quoted(pattern)
                    ));
                }
                found => *cost += found.unwrap_or(MAX_COST + 1),
            }
            (*cost > MAX_COST)
                .then(|| "the regular expressions are too large to compile".to_owned())
        }
        ("asInteger", [IdedExpr { expr: Expr::Call(call), .. }])
            if call.func_name == "quantity" =>
        {
            let text = literal_text(call.args.first()?)?;
            (!quantity::is_integer(text)?).then(|| {
                format!("to Kubernetes, {} is no integer; write it in a smaller unit", quoted(text))
            })
        }
        (_, [_, zone]) if function.starts_with("get") => {
            refusal("getHours", &[Value::Timestamp(Default::default()), literal_text(zone)?.into()])
        }
        ("containsIP", [_, address]) => refusal("ip", &[literal_text(address)?.into()]),
        ("containsCIDR", [_, range]) => refusal("cidr", &[literal_text(range)?.into()]),
        (
            "bool" | "int" | "uint" | "double" | "duration" | "timestamp" | "quantity" | "url"
            | "ip" | "cidr" | "semver",
            [text],
        ) => refusal(function, &[literal_text(text)?.into()])
            .map(|cause| format!("{function}: {cause}")),
        _ => None,
    }
}

/// The types of the values, which are known one by one only where the list is written out.
pub(super) fn format_fault(template: &IdedExpr, values: Option<&[Type]>) -> Option<String> {
    let pieces = match format::pieces(literal_text(template)?) {
        Ok(pieces) => pieces,
        Err(cause) => return Some(cause),
    };
    let verbs = Vec::from_iter(pieces.iter().filter_map(|piece| match piece {
        Piece::Clause { verb, .. } => Some(*verb),
        Piece::Text(_) => None,
    }));
    let values = values?;
    if verbs.len() != values.len() {
        let (clauses, values) = (counted(verbs.len(), "clause"), counted(values.len(), "value"));
        return Some(format!("format has {clauses} and {values}"));
    }
    verbs.into_iter().zip(values).find_map(|(verb, value)| {
        let wanted = signatures::read(format::types_for(verb)?, value);
        (!wanted.fits(value)).then(|| format!("%{verb} takes {wanted}, not {value}"))
    })
}

/// A slip in a word that the field at `path` is compared with. Any other word may be meant, and so
/// may a second spelling where `source` has the right one too.
pub(super) fn word_fault(path: &str, words: &[&str], source: &str) -> Option<String> {
    let known = known_words(&path.replace(".?", "."))?;
    words.iter().filter(|word| !known.contains(word)).find_map(|word| {
        let meant = match (path.ends_with("architecture"), word.to_lowercase().as_str()) {
            (true, "amd64" | "x64") => "x86_64",
            (true, "aarch64") => "arm64",
            _ => *near_matches(word, known.iter().copied()).first()?,
        };
        let has_both = source.split(['\'', '"']).any(|text| text == meant);
        (!has_both)
            .then(|| format!("{path} is never {}; did you mean {}?", quoted(word), quoted(meant)))
    })
}

fn known_words(path: &str) -> Option<Vec<&'static str>> {
    let in_object = path.strip_prefix("object.").or(path.strip_prefix("oldObject."));
    let in_spec = path
        .strip_prefix("providerSpec.")
        .or_else(|| Some(in_object?.split_once("providerSpec.value.")?.1));
    let words: &[&str] = match (path, in_object, in_spec) {
        ("request.operation", ..) => &["CREATE", "UPDATE"],
        ("request.kind.kind", ..) | (_, Some("kind"), _) => {
            return Some(Kind::reviewed().map(Kind::as_str).collect());
        }
        ("flavor.architecture", ..) => &["x86_64", "arm64", "i386"],
        (.., Some("marketType")) => &aws::MARKET_TYPES,
        (.., Some("networkInterfaceType")) => &aws::INTERFACE_TYPES,
        (.., Some("metadataServiceOptions.authentication")) => &aws::METADATA_AUTHENTICATIONS,
        (.., Some("placement.tenancy")) => &aws::TENANCIES,
        (.., Some("placement.host.affinity")) => &aws::HOST_AFFINITIES,
        _ => schema::allowed_words(in_object?)?,
    };
    Some(words.to_vec())
}

/// Of a text, or of each in a list of texts.
pub(super) fn texts(node: &IdedExpr) -> Vec<&str> {
    match &node.expr {
        Expr::List(list) => list.elements.iter().filter_map(literal_text).collect(),
        _ => Vec::from_iter(literal_text(node)),
    }
}
