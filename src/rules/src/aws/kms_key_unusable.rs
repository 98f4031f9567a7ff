use crate::prelude::*;

pub static RULE: Rule = Rule {
    id: "aws-kms-key-unusable",
    action: Action::Deny,
    what: "A volume's KMS key is disabled or due for deletion. A key that cannot be found only \
        warns, as it may be another account's.",
    why: "EC2 accepts the launch and then terminates the instance. Whether the credentials may \
        use the key is not checked.",
    remedy: "Enable the key, or use another.",
    example: Example {
        platform: Platform::Aws,
        scenario: Scenario::NewSpec,
        bad: "blockDevices: [{ebs: {encrypted: true, kmsKey: {id: alias/retired}}}]",
        field: "blockDevices[0].ebs.kmsKey.id",
        good: "blockDevices: [{ebs: {encrypted: true, kmsKey: {id: alias/nodes}}}]",
    },
    check: Check::Aws(check),
};

fn check(spec: &machine_api::aws::Spec, cx: &mut Context<'_>) -> Checked {
    for (index, _, ebs) in spec.volumes() {
        let Some((key, name)) = ebs.kms_key() else { continue };
        let field = super::ebs_field(index, "kmsKey.") + key;
        match cx.find(&field, aws::KmsKeyById(name.to_owned())) {
            Ok(None) => {
                cx.not_found(&field, "KMS key", name, []).certain_if(false);
            }
            Ok(Some(found)) if !matches!(found.state.as_str(), "Enabled" | "Updating" | "") => {
                cx.report(
                    &field,
                    name,
                    format!("KMS key {} is in the state {}", quoted(name), found.state),
                );
            }
            _ => {}
        }
    }
    Ok(())
}
