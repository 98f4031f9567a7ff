//! What a provider's error is about, and what is left of it without the details of one attempt. Pure.

use machineguard_model::{Finding, Object};

/// What the providers put before the cloud's words. An Event has more of them than a status has.
const WRAPPERS: [&str; 7] = [
    "reconciler failed to Create machine: ",
    "failed to launch instance: ",
    "error launching instance: ",
    "error creating EC2 instance: ",
    "Machine validation failed: ",
    "error creating Openstack instance: ",
    "Failed to check if machine exists: ",
];
/// Of what is made anew for each Machine or request.
const ID_PREFIXES: [&str; 5] = ["i-", "eni-", "vol-", "sir-", "req-"];
/// No name is this long, but EC2's encoded reason for a refusal is.
const MAX_WORD_BYTES: usize = 255;

// These are all in lower case.
const REFUSED_LOGIN: [&str; 9] = [
    "authentication failed",
    "requires authentication",
    "got 401",
    "http 401",
    "status code: 401",
    "401 unauthorized",
    "authfailure",
    "invalidclienttokenid",
    "not able to validate the provided access credentials",
];
const FULL_QUOTA: [&str; 10] = [
    "quota exceeded",
    "exceeded quota",
    "overquota",
    "exceedsavailablequota",
    "volumelimitexceeded",
    "vcpulimitexceeded",
    "instancelimitexceeded",
    "maxspotinstancecountexceeded",
    "more vcpu capacity than your current vcpu limit",
    "than your current instance limit",
];
const ABSENCE: [&str; 9] = [
    "not found",
    "notfound",
    "not find",
    "unable to find",
    "could be found",
    "not be found",
    "not exist",
    "were found",
    "no image",
];
/// A part of a rule's id, and the providers' words for that resource.
const RESOURCES: [(&str, &[&str]); 11] = [
    ("-image-", &["image"]),
    ("-ami-", &["image", "invalidamiid", " ami"]),
    ("-flavor-", &["flavor"]),
    ("-subnet-", &["subnet"]),
    ("-network-", &["network"]),
    ("-security-group-", &["security group", "invalidgroup"]),
    ("-key-pair-", &["key pair", "keypair"]),
    ("-zone-", &["zone"]),
    ("-load-balancer-", &["load balancer", "loadbalancer"]),
    ("credentials-secret-", &["credentials"]),
    ("user-data-secret-", &["user data", "user-data"]),
];

pub(super) fn is_refused_login(error: &str) -> bool {
    has_any(error, &REFUSED_LOGIN)
}

pub(super) fn is_full_quota(error: &str) -> bool {
    has_any(error, &FULL_QUOTA)
}

/// Whether the error names the value at fault, or misses the kind of resource that the finding misses.
pub(super) fn is_about(error: &str, finding: &Finding) -> bool {
    let Finding { rule, value, .. } = finding;
    let is_name = value.contains(char::is_alphabetic);
    let is_named = is_name && words(error).any(|word| word.trim_end_matches('.') == value);
    let is_missed = |(part, nouns): &(&str, &[&str])| rule.contains(part) && has_any(error, nouns);
    is_named
        // EC2 does not say which key it could not use.
        || (rule.contains("-kms-key-") && has_any(error, &["kms"]))
        || (rule.ends_with("-not-found")
            && has_any(error, &ABSENCE)
            && RESOURCES.iter().any(is_missed))
}

/// The same for errors that differ only in the Machine's name, in ids and in figures.
pub(crate) fn gist(error: &str, machine: &Object) -> String {
    let name = machine.name();
    let mut error = error.strip_prefix(&format!("{name}: ")).unwrap_or(error);
    for wrapper in WRAPPERS {
        error = error.rsplit_once(wrapper).map_or(error, |(_, inner)| inner);
    }
    // Its ports and volumes are named after it.
    let is_own = |word: &str| {
        word.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    };
    let is_figure = |word: &str| word.starts_with(|first: char| first.is_ascii_digit());
    let error = error.trim_start_matches("\\n").trim();
    masked(error, machine, |word| is_own(word) || is_figure(word) || is_id(word))
}

pub(super) fn without_ids(error: &str, machine: &Object) -> String {
    masked(error, machine, |word| word != machine.name() && is_id(word))
}

/// A word that the spec has stays, since another image or subnet is another fault.
fn masked(text: &str, machine: &Object, is_detail: impl Fn(&str) -> bool) -> String {
    let (mut masked, spec) = (String::new(), machine.provider_value().to_string());
    for piece in text.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator).trim_end_matches('.');
        if !word.is_empty() && is_detail(word) && !spec.contains(&format!("\"{word}\"")) {
            // A date and a time are one detail.
            if masked.ends_with("…:") || masked.ends_with("… ") {
                masked.truncate(masked.rfind('…').unwrap_or_default());
            }
            masked.extend(["…", piece.strip_prefix(word).unwrap_or_default()]);
        } else {
            masked.push_str(piece);
        }
    }
    masked
}

fn is_id(word: &str) -> bool {
    let is_hex = |part: &str| part.len() >= 8 && part.bytes().all(|it| it.is_ascii_hexdigit());
    word.len() > MAX_WORD_BYTES
        || word.split('-').any(is_hex)
        || ID_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator)
}

fn is_separator(c: char) -> bool {
    !(c.is_alphanumeric() || "-_.".contains(c))
}

fn has_any(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

#[cfg(test)]
mod tests {
    use machineguard_model::{Action, ClusterInfo, Kind};
    use serde_json::json;

    use super::*;

    fn gist_of(name: &str, ami: &str, error: &str) -> String {
        let spec = json!({"providerSpec": {"value": {"ami": {"id": ami}}}});
        let raw = json!({"metadata": {"name": name}, "spec": spec});
        gist(error, &Object::new(Kind::Machine, raw, "n", &ClusterInfo::default()))
    }

    #[test]
    fn the_details_of_one_attempt_are_left_out() {
        let event = "w-a: reconciler failed to Create machine: failed to launch instance: error \
            creating EC2 instance: no m6i.xlarge for w-a. status code: 500, \
            request id: f0b1c2d3-0000-4000-8000-0123456789ab";
        let expected = "no m6i.xlarge for …. status code: …, request id: …";
        assert_eq!(gist_of("w-a", "", event), expected);
        let port = "Failed to create port w-a-0: 10.0.0.7 is taken, unlike w-ab (req-x)";
        assert_eq!(
            gist_of("w-a", "", port),
            "Failed to create port …: … is taken, unlike w-ab (…)"
        );
    }

    #[test]
    fn a_time_is_one_detail() {
        let reason = "User initiated (2024-01-02 10:10:08 UTC)";
        assert_eq!(gist_of("a", "", reason), "User initiated (… UTC)");
    }

    #[test]
    fn an_id_from_the_spec_stays() {
        let error = "The image id '[ami-0123456789abcdef0]' does not exist";
        assert_eq!(gist_of("a", "ami-0123456789abcdef0", error), error);
    }

    #[test]
    fn an_error_is_about_the_value_or_the_missing_resource() {
        let about = |rule: &'static str, value: &str, error| {
            let (field, message) = Default::default();
            let (rule, value, action) = (rule.into(), value.into(), Action::Deny);
            is_about(
                error,
                &Finding { rule, action, field, value, message, remedy: "".into(), source: None },
            )
        };
        let image = |error| about("openstack-image-not-found", "rhcos", error);
        assert!(image("no image with the Name rhcos could be found"));
        assert!(image("Image 0c5e could not be found."));
        assert!(!image("Unable to find flavor with name rhcos-large"));
        assert!(!about("aws-ebs-size-invalid", "500", "status code: 500"));
    }

    #[test]
    fn throttling_is_no_quota_and_a_missing_right_is_no_refused_login() {
        assert!(is_full_quota("Quota exceeded for ram: Requested 8192, but already used 47104"));
        assert!(!is_full_quota("RequestLimitExceeded: Request limit exceeded."));
        assert!(is_refused_login("AuthFailure: AWS was not able to validate the credentials"));
        assert!(!is_refused_login("UnauthorizedOperation: not authorized, status code: 403"));
    }
}
