//! The user's AWS profiles, read as the `aws` command reads them and written again for the SDK. Pure.
//!
//! The SDK's own parser refuses `key: value` and indented keys, passes over a profile whose name
//! has a space, and ranks a profile's kinds of credentials in another order.

use std::collections::BTreeMap;
use std::fmt::Write;

use machineguard_model::text::{did_you_mean, quoted};

const EXPORT: &str = "run `eval \"$(aws configure export-credentials --format env)\"` first";

/// It holds secrets, and so has no `Debug`.
pub type Section = BTreeMap<String, String>;

#[derive(Default)]
pub struct Profiles {
    by_name: BTreeMap<String, Section>,
    /// Such as `sso-session corp`, by their whole headings.
    others: BTreeMap<String, Section>,
}

/// The sections of a file, or the number of its first malformed line.
pub fn sections(text: &str) -> Result<Vec<(String, Section)>, usize> {
    let mut sections: Vec<(String, Section)> = Vec::new();
    // The last key, and its indentation. A line that is indented further continues its value.
    let mut open: Option<(String, usize)> = None;
    for (number, line) in (1_usize..).zip(text.lines()) {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        let section = sections.last_mut().map(|(_, section)| section);
        if let Some((key, _)) = open.as_ref().filter(|(_, of_key)| indent > *of_key) {
            let value = section.and_then(|section| section.get_mut(key)).ok_or(number)?;
            value.extend(["\n  ", content]);
        } else if let Some(rest) = content.strip_prefix('[') {
            let (heading, _) = rest.split_once(']').ok_or(number)?;
            sections.push((heading.trim().to_owned(), Section::new()));
            open = None;
        } else {
            let pair = content.split_once(['=', ':']).filter(|(key, _)| !key.is_empty());
            let (section, (key, value)) = section.zip(pair).ok_or(number)?;
            let key = key.trim().to_lowercase();
            section.insert(key.clone(), value.trim().to_owned());
            open = Some((key, indent));
        }
    }
    Ok(sections)
}

impl Profiles {
    pub fn new(config: Vec<(String, Section)>, credentials: Vec<(String, Section)>) -> Self {
        let mut all = Self::default();
        for (heading, section) in with_defaults(config) {
            let (place, name) = match heading.split_once(char::is_whitespace) {
                Some(("profile", name)) => {
                    (&mut all.by_name, name.trim().trim_matches(['"', '\'']))
                }
                None if heading == "default" => (&mut all.by_name, "default"),
                _ => (&mut all.others, heading.as_str()),
            };
            place.entry(name.to_owned()).or_default().extend(section);
        }
        for (name, section) in with_defaults(credentials) {
            let has_keys = section.contains_key("aws_access_key_id");
            let profile = all.by_name.entry(name).or_default();
            if has_keys {
                // The token of the other file's keys would spoil these.
                profile.retain(|key, _| !key.ends_with("_token"));
            }
            profile.extend(section);
            if has_keys {
                profile.remove("credential_process");
                profile.remove("login_session");
            }
        }
        for profile in all.by_name.values_mut() {
            if let Some(token) = profile.remove("aws_security_token") {
                profile.insert("aws_session_token".to_owned(), token);
            }
            let uses_sso =
                ["sso_account_id", "sso_role_name"].iter().any(|it| profile.contains_key(*it));
            profile.retain(|key, value| match key.as_str() {
                "aws_session_token" => !value.is_empty(),
                key => uses_sso || !key.starts_with("sso_"),
            });
        }
        all
    }

    pub fn get(&self, profile: &str, key: &str) -> Option<&str> {
        self.by_name.get(profile)?.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A web identity in the environment comes before a profile's keys, but after its role.
    pub fn prefer_web_identity(&mut self, name: &str, settings: Section) {
        let has_role =
            ["source_profile", "credential_source"].iter().any(|it| self.get(name, it).is_some());
        if let Some(profile) = self.by_name.get_mut(name).filter(|_| !has_role) {
            profile.extend(settings);
        }
    }

    /// Why a profile cannot give credentials, as far as that shows without trying.
    pub fn fault(&self, chosen: &str) -> Option<String> {
        let mut name = chosen;
        // The bound ends a loop of profiles, which the SDK reports.
        for _ in 0..=self.by_name.len() {
            let shown = quoted(name);
            if !self.by_name.contains_key(name) && chosen == "default" && name == chosen {
                return None;
            } else if !self.by_name.contains_key(name) {
                let advice = did_you_mean(name, self.by_name.keys().map(String::as_str));
                return Some(format!("there is no AWS profile {shown}{advice}"));
            }
            let has = |key| self.get(name, key).is_some();
            if name != chosen && has("aws_access_key_id") {
                return None;
            } else if has("mfa_serial") && has("role_arn") {
                return Some(format!("the AWS profile {shown} asks for an MFA code; {EXPORT}"));
            } else if has("login_session") {
                return Some(format!("the AWS profile {shown} rests on `aws login`; {EXPORT}"));
            }
            name = self.get(name, "source_profile").filter(|_| has("role_arn"))?;
        }
        None
    }

    /// One config file with everything, under the names that `identifier` gives.
    pub fn render(&self) -> String {
        let heading = |name: &str| format!("profile {}", identifier(name));
        let profiles = self.by_name.iter().map(|(name, section)| (heading(name), section));
        let others = self.others.iter().map(|(heading, section)| (heading.clone(), section));
        let mut text = String::new();
        for (heading, section) in profiles.chain(others) {
            text.extend(["[", &heading, "]\n"]);
            for (key, value) in section {
                let value = match key.as_str() {
                    "source_profile" => &identifier(value),
                    "credential_process" => &shell_command(value),
                    _ => value,
                };
                text.extend([key, " = ", value, "\n"]);
            }
        }
        text
    }
}

/// Every section of a file has the keys of its `[DEFAULT]`.
fn with_defaults(sections: Vec<(String, Section)>) -> BTreeMap<String, Section> {
    let (defaults, own): (Vec<_>, Vec<_>) =
        sections.into_iter().partition(|(heading, _)| heading == "DEFAULT");
    let defaults = Section::from_iter(defaults.into_iter().flat_map(|(_, section)| section));
    let mut merged = BTreeMap::new();
    for (heading, section) in own {
        merged.entry(heading).or_insert_with(|| defaults.clone()).extend(section);
    }
    merged
}

/// The same words, for the SDK and its shell. Both would end them at ` ;`, ` #` or a new line.
fn shell_command(words: &str) -> String {
    let (mut command, mut quote, mut is_escaped) = (String::new(), None, false);
    for next in words.chars() {
        let starts_comment = matches!(next, ';' | '#') && command.ends_with(char::is_whitespace);
        match quote {
            Some(quote) if starts_comment => command.extend([quote, quote]),
            None if starts_comment => command.push('\\'),
            None if next == '\n' => continue,
            None if !is_escaped && matches!(next, '"' | '\'') => quote = Some(next),
            Some(open) if !is_escaped && next == open => quote = None,
            _ => {}
        }
        is_escaped = !is_escaped && next == '\\' && quote != Some('\'');
        command.push(next);
    }
    command
}

/// A profile's name in the few characters that the SDK allows.
pub fn identifier(name: &str) -> String {
    name.bytes().fold(String::new(), |mut text, byte| {
        if byte.is_ascii_alphanumeric() {
            text.push(byte.into());
        } else {
            let _ = write!(text, "%{byte:02X}");
        }
        text
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(config: &str, chosen: &str) -> String {
        Profiles::new(sections(config).unwrap(), Vec::new()).fault(chosen).unwrap_or_default()
    }

    #[test]
    fn a_malformed_line_is_known_by_its_number() {
        for (text, line) in [("a = b", 1), ("[a]\n\nsecret", 3), ("[a]\n= b", 2), ("# a\n[b", 2)] {
            assert_eq!(sections(text).err(), Some(line), "{text}");
        }
    }

    #[test]
    fn a_fault_is_found_along_the_source_profiles() {
        let role =
            |name, source| format!("[profile {name}]\nrole_arn=r\nsource_profile={source}\n");
        let chain = role("top", "middle") + &role("middle", "basis") + "[profile base]";
        assert_eq!(
            fault(&chain, "top"),
            r#"there is no AWS profile "basis"; did you mean "base"?"#
        );
        assert_eq!(fault(&(role("a", "b") + &role("b", "a")), "a"), "");
        assert_eq!(fault("", "default"), "");
        assert!(fault(&(role("a", "b") + "mfa_serial=m"), "a").contains("asks for an MFA code"));
        assert!(fault("[default]\nlogin_session=s", "default").contains("export-credentials"));
    }
}
