//! Starting and stopping runs and triggers.

use axum::http::StatusCode;
use gristmill_definitions::same_name;
use gristmill_proto::record::run_json;
use gristmill_proto::v1;
use gristmill_proto::v1::run_service_server::RunService;
use gristmill_proto::v1::trigger_service_server::TriggerService;
use serde_json::{Value, json};
use tonic::Status;

use super::{Answer, Call, empty, invalid, reply};
use crate::record::RunRecord;
use crate::store::{Column, Search};
use crate::triggers;

impl Call {
    pub(super) async fn own_run(&self, id: &str) -> Result<RunRecord, Status> {
        let found = self.api.0.store.record(id).await?.filter(|run| run.factory == self.factory);
        found.ok_or_else(|| Status::not_found(format!("The factory '{}' has no run '{id}'.", self.factory)))
    }

    pub(super) async fn create_run(&self, pipeline: &str) -> Answer {
        let flag = |name| self.option(name).is_some_and(|value| same_name(value, "true"));
        let (is_recovery, from_activity) =
            (flag("isRecovery"), self.option("startActivityName").unwrap_or_default());
        let (earlier, skips) =
            (self.option("referencePipelineRunId"), flag("startFromFailure") || !from_activity.is_empty());
        if (is_recovery && earlier.is_none()) || (skips && !is_recovery) {
            let rule = "'startActivityName' and 'startFromFailure' need 'isRecovery', and that needs 'referencePipelineRunId'.";
            return Err(Status::invalid_argument(rule));
        }
        let run = match earlier {
            None => self.start(pipeline).await?,
            Some(id) if same_name(&self.own_run(id).await?.pipeline, pipeline) => {
                // A caller that tries again may go on naming the first run.
                let store = &self.api.0.store;
                let latest = match is_recovery {
                    true => store
                        .latest(&store.group_of(&self.own_run(id).await?).await?)
                        .await?
                        .into_iter()
                        .next(),
                    false => None,
                };
                let (run_id, from_activity) =
                    (latest.map_or(id.to_owned(), |run| run.id), from_activity.to_owned());
                self.rerun(v1::RerunRequest {
                    run_id,
                    from_start: !skips,
                    from_activity,
                    new_group: !is_recovery,
                    from_failure: skips,
                })
                .await?
            }
            Some(id) => {
                return Err(Status::invalid_argument(format!("The run '{id}' is not one of '{pipeline}'.")));
            }
        };
        reply(&json!({"runId": run.run_id}))
    }

    async fn start(&self, pipeline: &str) -> Result<v1::PipelineRun, Status> {
        if !self.body.is_null() && !self.body.is_object() {
            return Err(Status::invalid_argument("The body must be an object of parameters, or empty."));
        }
        let text = |value: &Value| {
            let is_wrapped = value["type"] == "SecureString" && value["value"].is_string();
            gristmill_expression::to_text(if is_wrapped { &value["value"] } else { value }).into_owned()
        };
        let given = self.body.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let parameters = given.map(|(name, value)| (name.clone(), text(value))).collect();
        let (factory, pipeline) = (self.factory.clone(), pipeline.to_owned());
        let request =
            self.request(v1::StartRunRequest { factory, pipeline, parameters, ..Default::default() });
        let response = self.api.start_run(request).await?.into_inner();
        response.run.ok_or_else(|| invalid("The pipeline was not started.", &response.problems))
    }

    async fn rerun(&self, request: v1::RerunRequest) -> Result<v1::PipelineRun, Status> {
        let response = self.api.rerun(self.request(request)).await?.into_inner();
        response.run.ok_or_else(|| invalid("The pipeline was not rerun.", &response.problems))
    }

    pub(super) async fn get_run(&self, id: &str) -> Answer {
        let run = self.own_run(id).await?;
        let mut shown = run_json(&run.view());
        shown["pipelineReturnValue"] = run.returned;
        reply(&shown)
    }

    pub(super) async fn cancel_run(&self, id: &str) -> Answer {
        let request =
            v1::CancelRunRequest { run_id: self.own_run(id).await?.id, details_of: Some(String::new()) };
        self.api.cancel_run(self.request(request)).await?;
        empty(StatusCode::OK)
    }

    pub(super) async fn switch_trigger(&self, name: &str, starts: bool) -> Answer {
        let (factory, name) = (self.factory.clone(), name.to_owned());
        if starts {
            let response = self
                .api
                .start_trigger(self.request(v1::StartTriggerRequest { factory, name }))
                .await?
                .into_inner();
            response.trigger.ok_or_else(|| invalid("The trigger was not started.", &response.problems))?;
        } else {
            self.api.stop_trigger(self.request(v1::StopTriggerRequest { factory, name })).await?;
        }
        empty(StatusCode::OK)
    }

    /// Reruns or cancels the latest run that a firing has given each of its pipelines.
    pub(super) async fn act_on_trigger_run(&self, trigger: &str, id: &str, reruns: bool) -> Answer {
        // A window's retry that is due is then on record.
        let trigger_lock = triggers::lock(&self.api.0).await;
        trigger_lock.fire(jiff::Timestamp::now()).await?;
        let search =
            Search::new(u32::MAX).of_firing(&self.factory, trigger, id).with(Column::IsLatest, "true");
        let mut runs = self.api.0.store.search(&search).await?;
        if runs.first().is_some_and(RunRecord::is_window) {
            runs.truncate(1);
            if !reruns && runs[0].status.has_ended() {
                self.api.audit(&self.caller, "CancelRun", &self.factory, &runs[0].id).await?;
                trigger_lock.cancel_retry(&runs[0]).await?;
            }
        }
        drop(trigger_lock);
        if runs.is_empty() {
            return Err(Status::not_found(format!("The trigger '{trigger}' has no run '{id}'.")));
        }
        // Refused halfway, a second try would run the first ones twice.
        if reruns && let Some(open) = runs.iter().find(|run| !run.status.has_ended()) {
            let message = format!("Its run {} has not ended. Wait for it, or cancel it.", open.id);
            return Err(Status::failed_precondition(message));
        }
        for run in runs {
            match reruns {
                true => drop(
                    self.rerun(v1::RerunRequest { run_id: run.id, from_start: true, ..Default::default() })
                        .await?,
                ),
                false => drop(self.cancel_run(&run.id).await?),
            }
        }
        empty(StatusCode::OK)
    }
}
