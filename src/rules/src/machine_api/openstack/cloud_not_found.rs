use machineguard_model::Access;
use machineguard_model::cluster_api::identity;
use machineguard_model::facts::Cause;

use crate::machine_api::prelude::*;

pub static RULE: Rule = Rule {
    id: "openstack-cloud-not-found",
    action: Action::Warn,
    what: "`cloudName` is not one of the clouds in the Secret's `clouds.yaml`.",
    why: "The provider cannot log in, so the Machine is neither created nor deleted. This \
        only warns, because the Secret may be mended a moment later.",
    remedy: "Name an entry under `clouds` in that file; the installer's is openstack.",
    example: Example {
        bad: "cloudName: shiftstack",
        field: "cloudName",
        good: "cloudName: openstack",
        ..Example::NEW_OPENSTACK_SPEC
    },
    check: Check::AnyLaunch(check),
};

fn check(Launch { account, .. }: &Launch, cx: &mut Context<'_>) -> Checked {
    if account.platform == Platform::OpenStack
        && let Err(unknown) = cx.ask(os::StockLogin)
        && unknown.cause == Cause::NoCredentials
        && unknown == os::no_such_cloud(&account.secret, &account.scope)
    {
        let field = match &account.access {
            Access::Direct => "cloudName".to_owned(),
            Access::Identity(named) if named.kind.has_providers_secret() => {
                format!("{}.cloudName", identity::FIELD)
            }
            Access::Identity(_) | Access::Closed(_) => return Ok(()),
        };
        cx.report(&field, &account.scope, &*unknown.detail);
    }
    Ok(())
}
