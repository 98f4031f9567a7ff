//! Cuts secrets out of a provider's words. Pure.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static SECRET: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let key = r#"(?i:passw(?:or)?d|token|(?:_secret|secret_?access_?key)|"secret|user_?data|authorization)"#;
    let before = format!(r#"{key}\\?["']?\s*[:=]\s*\\?["']?(?i:bearer |basic )?|(?i:bearer )"#);
    let opaque = "[A-Za-z0-9+_=]{40,}[A-Za-z0-9+/_=.-]*";
    Regex::new(&format!(r#"({before})[^\s"']+|(://)[^\s/@]+@|{opaque}"#)).ok()
});

/// A provider may quote the request that failed, with its login or its user data.
pub fn redacted(text: &str) -> String {
    let replacement = |found: &Captures<'_>| {
        let whole = found.get(0).map_or("", |it| it.as_str());
        let before = found.get(1).or(found.get(2)).map_or("", |it| it.as_str());
        // The name of an error can be as long as a key.
        let is_word = whole.bytes().all(|it| it.is_ascii_alphabetic());
        if is_word { whole.to_owned() } else { format!("{before}[redacted]") }
    };
    SECRET.as_ref().map(|it| it.replace_all(text, replacement).into()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_cut_out_and_their_names_stay() {
        for text in [
            r#"{"user":{"password":"hunter2"}}"#,
            r#"{\"application_credential_secret\": \"hunter2\"}"#,
            "X-Auth-Token: hunter2",
            "Authorization: Bearer hunter2",
            "aws_secret_access_key = hunter2",
            "UserData: \"hunter2\"",
            "proxy http://me:hunter2@proxy:3128 refused",
            "with eyJpZ25pdGlvbiI6eyJ2ZXJzaW9uIjoiMy4yLjAifX0hunter2",
        ] {
            let safe = redacted(text);
            assert!(safe.contains("[redacted]") && !safe.contains("hunter2"), "{safe}");
        }
        let plain = r#"failed to get user data secret: Secret "worker-user-data" not found at https://nova:8774/v2.1/0123456789abcdef0123456789abcdef/servers"#;
        for plain in [plain, r#"{"type": "PortSecurityAndIPRequiredForSecurityGroups"}"#] {
            assert_eq!(redacted(plain), plain);
        }
    }
}
