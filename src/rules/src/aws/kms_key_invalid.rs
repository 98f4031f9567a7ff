use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-kms-key-invalid",
    action: Action::Deny,
    what: "A volume has a KMS key, but is not marked as encrypted. A key of another region only \
        warns, and so does one that is not written as an id, an alias or an ARN.",
    why: "EC2 refuses a key without encryption. A key serves only its own region, but AWS does \
        not say what EC2 makes of another region's. See \"Use encryption with EBS-backed AMIs\" \
        in the EC2 User Guide, and EbsBlockDevice in the EC2 API Reference.",
    remedy: "Name a key of the Machine's region by its id, by alias/NAME or by its ARN.",
    example: Example {
        bad: "blockDevices: [{ebs: {kmsKey: {id: alias/nodes}}}]",
        field: "blockDevices[0].ebs.kmsKey.id",
        good: "blockDevices: [{ebs: {encrypted: true, kmsKey: {id: alias/nodes}}}]",
        ..Example::NEW_AWS_SPEC
    },
    check: Check::Aws(check),
};

fn check(plan: &aws::Plan, cx: &mut PlanContext<'_>) -> Checked {
    for volume in &plan.volumes {
        let Some(Field { path, value: key }) = &volume.kms_key else { continue };
        if !volume.is_encrypted {
            cx.report(path, "unencrypted", "is set on a volume that is not marked as encrypted")
                .remedy("Mark the volume as encrypted, or remove the key.");
        }
        if let Some(fault) = fault(key, &plan.region) {
            cx.refuse(path, key, &fault).certain_if(false);
        }
    }
    Ok(())
}

/// Why KMS cannot know the key in that region.
pub(super) fn fault(key: &str, region: &str) -> Option<String> {
    let is_alias = |text: &str| text.strip_prefix("alias/").is_some_and(|name| !name.is_empty());
    let is_id = |text: &str| {
        let digits = text.strip_prefix("mrk-").unwrap_or(text).replace('-', "");
        digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    };
    match Vec::from_iter(key.splitn(6, ':')).as_slice() {
        ["arn", _, "kms", home, _, _] if !region.is_empty() && *home != region => {
            Some(format!("is a key of region {}, not of {}", quoted(home), quoted(region)))
        }
        ["arn", _, "kms", _, _, name] if name.starts_with("key/") || is_alias(name) => None,
        _ if is_alias(key) || is_id(key) => None,
        _ => Some("is not a KMS key's id, alias or ARN".to_owned()),
    }
}
