//! `TriggerService`.

use gristmill_definitions::Trigger;
use gristmill_proto::v1;
use gristmill_proto::v1::trigger_service_server::TriggerService;
use jiff::Timestamp;
use tonic::{Request, Response, Status};

use super::{Api, Reply, caller_of, factory_name, problems};
use crate::record::TriggerState;
use crate::record::wire_time;
use crate::triggers;

fn view(trigger: &Trigger, state: &TriggerState) -> v1::Trigger {
    v1::Trigger {
        name: trigger.name.clone(),
        r#type: trigger.kind.clone(),
        started: state.started,
        pipelines: trigger.calls.iter().map(|call| call.pipeline.clone()).collect(),
        next_firing: triggers::next_firing(trigger, state).map(wire_time),
        open_windows: state.windows.as_ref().map_or(0, |windows| windows.open.len() as u32),
        failed_run_ids: state.windows.iter().flat_map(|windows| windows.failed.values().cloned()).collect(),
    }
}

#[tonic::async_trait]
impl TriggerService for Api {
    async fn list_triggers(
        &self,
        request: Request<v1::ListTriggersRequest>,
    ) -> Reply<v1::ListTriggersResponse> {
        let factory = factory_name(&request.get_ref().factory);
        let (version, mut states) =
            (self.version(factory).await?, self.0.store.trigger_states(factory).await?);
        let shown = |trigger: &Trigger| {
            view(trigger, &states.remove(&trigger.name.to_lowercase()).unwrap_or_default())
        };
        Ok(Response::new(v1::ListTriggersResponse {
            triggers: version.factory.triggers.iter().map(shown).collect(),
        }))
    }

    async fn start_trigger(
        &self,
        request: Request<v1::StartTriggerRequest>,
    ) -> Reply<v1::StartTriggerResponse> {
        let (name, trigger_lock) = (factory_name(&request.get_ref().factory), triggers::lock(&self.0).await);
        let version = self.version(name).await?;
        let factory = &version.factory;
        let trigger = factory.trigger(&request.get_ref().name).map_err(Status::not_found)?;
        let pipelines = trigger.calls.iter().filter_map(|call| factory.pipeline(&call.pipeline).ok());
        let mut found: Vec<_> =
            pipelines.flat_map(|pipeline| version.verdict(pipeline).obstacles()).collect();
        found.extend(trigger.problems(factory).into_iter().filter(|problem| problem.stops_a_run()));
        if !found.is_empty() {
            return Ok(Response::new(v1::StartTriggerResponse { trigger: None, problems: problems(&found) }));
        } else if trigger.calls.is_empty() {
            return Err(Status::invalid_argument(format!(
                "'{}' starts no pipeline. Give it one.",
                trigger.name
            )));
        }
        self.audit(&caller_of(&request)?, "StartTrigger", name, &trigger.name).await?;
        let state = trigger_lock.switch(name, trigger, true, Timestamp::now()).await?;
        Ok(Response::new(v1::StartTriggerResponse {
            trigger: Some(view(trigger, &state)),
            problems: Vec::new(),
        }))
    }

    async fn stop_trigger(&self, request: Request<v1::StopTriggerRequest>) -> Reply<v1::StopTriggerResponse> {
        let (name, trigger_lock) = (factory_name(&request.get_ref().factory), triggers::lock(&self.0).await);
        let version = self.version(name).await?;
        let trigger = version.factory.trigger(&request.get_ref().name).map_err(Status::not_found)?;
        self.audit(&caller_of(&request)?, "StopTrigger", name, &trigger.name).await?;
        let state = trigger_lock.switch(name, trigger, false, Timestamp::now()).await?;
        Ok(Response::new(v1::StopTriggerResponse { trigger: Some(view(trigger, &state)) }))
    }
}
