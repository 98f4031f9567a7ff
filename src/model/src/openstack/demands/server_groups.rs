//! A place in the server group, and the group itself if the provider has to create it.

use super::{Demands, enforced, recorded};
use crate::capacity::{Demand, Draw, Limit, Resource, Usage};
use crate::facts::CloudFacts;
use crate::openstack::{ComputeQuota, Plan, ServerGroup, ServerGroupUsage};

impl Plan {
    pub(super) fn server_group_demands<F: CloudFacts<Error: Clone>>(
        &self,
        facts: &mut F,
    ) -> Demands<F> {
        let by_id = self.server_group_id.is_set();
        let wanted = if by_id { &self.server_group_id } else { &self.server_group_name };
        if !wanted.is_set() {
            return Vec::new();
        }
        let (field, name) = (&wanted.path, &wanted.value);
        let (quota, groups) =
            (facts.need(field, ComputeQuota), facts.need(field, ServerGroupUsage));
        let is_wanted = |it: &&ServerGroup| *name == *if by_id { &it.id } else { &it.name };
        let of_members = |name: &str| Limit::of(Resource::GroupMembers, "server group", name);
        let members = |limit: Limit, used: Option<i64>, facts: &mut F| {
            let draw = quota.clone().and_then(|quota| {
                let usage = used.zip(quota.max_group_members);
                let (used, most) = recorded(usage, "the members of server groups", field, facts)?;
                let usage = enforced(&limit, Usage { used, limit: most }, field, facts)?;
                Ok(Draw::per_machine(1, usage))
            });
            Demand { limit, field: field.clone(), draw }
        };
        let groups = match groups {
            Ok(groups) => groups,
            Err(error) => {
                let limit = of_members(name);
                return vec![Demand { limit, field: field.clone(), draw: Err(error) }];
            }
        };
        match groups.iter().filter(is_wanted).collect::<Vec<_>>().as_slice() {
            [group] => {
                vec![members(of_members(&group.name).with_id(&group.id), group.members, facts)]
            }
            [] if !by_id && self.creates_server_group => {
                let limit = Limit::of_account(Resource::ServerGroups);
                let draw = quota.clone().and_then(|quota| {
                    let what = "the quota of server groups";
                    let usage = recorded(quota.server_groups, what, field, facts)?;
                    let usage = enforced(&limit, usage, field, facts)?;
                    Ok(Draw { creates: Some(name.clone()), ..Draw::per_machine(1, usage) })
                });
                let creation = Demand { limit, field: field.clone(), draw };
                vec![creation, members(of_members(name), Some(0), facts)]
            }
            // Another rule's to report.
            _ => Vec::new(),
        }
    }
}
