//! Runs, polls or cancels an activity that is a command.

use gristmill_connector_api::{Answer, Command, Context, Invocation, Result};
use gristmill_proto::v1::task::Step;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{Again, CommandStep, Finished};
use gristmill_worker::misdirected;

pub(crate) async fn run(command: &dyn Command, context: &Context, step: &Step) -> Result<Outcome> {
    match step.clone() {
        Step::Command(CommandStep { activity_run_id, callback_url, state, .. }) => {
            Ok(match command.run(context, &Invocation { activity_run_id, callback_url, state }).await? {
                Answer::Done(output) => Outcome::Output(output.to_string()),
                Answer::Again { after, state } => {
                    Outcome::Again(Again { after_milliseconds: after.as_millis() as u64, state })
                }
            })
        }
        Step::Cancel(CommandStep { state: Some(state), .. }) => {
            command.cancel(context, &state).await.map(|()| Outcome::Finished(Finished {}))
        }
        _ => Err(misdirected()),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};
    use std::time::Duration;

    use async_trait::async_trait;
    use futures::FutureExt;
    use gristmill_connector_api::Error;
    use gristmill_credentials::Access;

    use super::*;

    /// It has the names of the jobs that run.
    #[derive(Default)]
    struct Jobs(Mutex<Vec<String>>);

    #[async_trait]
    impl Command for Jobs {
        async fn run(&self, _: &Context, invocation: &Invocation) -> Result<Answer> {
            let state = format!("job of {}", invocation.activity_run_id);
            self.0.lock().unwrap().push(state.clone());
            Ok(Answer::Again { after: Duration::from_secs(1), state })
        }

        async fn cancel(&self, _: &Context, state: &str) -> Result<()> {
            self.0.lock().unwrap().retain(|job| job != state);
            if state.starts_with("job") { Ok(()) } else { Err(Error::user("Forbidden", "Not yours.")) }
        }
    }

    #[test]
    fn a_cancel_step_ends_the_job_that_its_state_names() {
        let (jobs, context) = (Jobs::default(), Context::new(Arc::new(Access::unrestricted())));
        let take = |step| run(&jobs, &context, &step).now_or_never().unwrap();
        let start = |id: &str| {
            take(Step::Command(CommandStep { activity_run_id: id.into(), ..CommandStep::default() }))
        };
        let cancel = |state| take(Step::Cancel(CommandStep { state: Some(state), ..CommandStep::default() }));
        let (Ok(Outcome::Again(first)), Ok(_)) = (start("a"), start("b")) else { panic!() };
        assert_eq!(cancel(first.state), Ok(Outcome::Finished(Finished {})));
        assert_eq!(*jobs.0.lock().unwrap(), ["job of b"]);
        assert_eq!(cancel("other".into()).unwrap_err().code, "Forbidden");
    }
}
