//! Whether a Machine's instance already is as an edited plan has it.

use machineguard_model::facts::Unknown;
use machineguard_model::{Plan, aws, openstack as os};

use crate::input::LiveInstance;
use crate::{Context, PlanContext};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Setting {
    Image,
    /// The flavor or instance type.
    Size,
    /// The region and the credentials.
    Account,
}

/// If so, the plan's image or size need not exist any more.
pub(crate) fn already_runs_on(setting: Setting, cx: &mut PlanContext<'_>) -> bool {
    let plan = cx.input.plan;
    cx.input.instance.is_some_and(|instance| matches_plan(instance, setting, plan, cx) == Ok(true))
}

pub(crate) fn matches_plan<Input>(
    instance: LiveInstance<'_>,
    setting: Setting,
    plan: &Plan,
    cx: &mut Context<'_, Input>,
) -> Result<bool, Unknown> {
    if instance.is_as_recorded {
        return Ok(true);
    }
    let id = instance.id.to_owned();
    Ok(match plan {
        Plan::Aws(plan) => cx.ask(aws::InstanceById(id))?.is_some_and(|instance| match setting {
            Setting::Image => instance.image == plan.image.value.id(),
            Setting::Size => instance.instance_type == plan.instance_type.value,
            Setting::Account => true,
        }),
        Plan::OpenStack(plan) if setting == Setting::Image => {
            let server = cx.ask(os::ServerById(id));
            let images = cx.ask(os::ImagesNamed(plan.image.value.clone()));
            server?.zip(images?).is_some_and(|(server, images)| {
                images.iter().any(|image| image.id == server.image_id)
            })
        }
        Plan::OpenStack(plan) => (cx.ask(os::ServerById(id))?).is_some_and(|server| {
            setting == Setting::Account || server.flavor == plan.flavor.value
        }),
    })
}
