//! What one attempt does next: a pure function of its tasks.
//!
//! Most activities are one task, which may ask to be repeated. A Copy is a plan, a preparation, a transfer for each split,
//! and a commit; if it stops after a split has staged something, an abort takes its place. A
//! copy that moves files then clears each split. A preparation that may remove data starts after the
//! transfers, as soon as one of them has an answer from the source. A command that stops while its job
//! runs elsewhere is followed by a task that cancels the job.

use gristmill_definitions::description::Steps;
use gristmill_proto::WORKER_LOST;
use gristmill_proto::v1::Failure;
use jiff::{SignedDuration, Timestamp};

use crate::record::{Attempt, Cause, Done, Step, Task};

/// How long a stopping attempt waits for its workers.
pub(super) const GRACE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    Add(Vec<Step>),
    /// Dispatch its one task again, which has rested.
    Poll,
    /// Record the cause, and cancel the tasks in hand.
    Stop(Cause),
    /// For a task, or at most until this time.
    Wait(Timestamp),
    End(Result<(), Cause>),
}

pub(super) fn next(attempt: &Attempt, cancelled: bool, now: Timestamp) -> Next {
    let last = attempt.tasks.last();
    let pending = attempt.tasks.iter().any(Task::is_pending);
    let (splits, clears) = attempt.plan().map_or((0, false), |plan| (plan.splits.len() as u32, plan.clears));
    let is_last = |step| {
        matches!(step, Step::Lookup | Step::Command | Step::Flow | Step::Clear(_))
            || (step == Step::Commit && !clears)
    };
    let awaits_callback = attempt.private.callback.as_ref().is_some_and(|callback| callback.body.is_none());
    // What has been published has succeeded, even if it was told to stop meanwhile.
    let has_finished = !awaits_callback
        && last.is_some_and(|task| is_last(task.step))
        && attempt.tasks.iter().all(Task::has_succeeded);
    if has_finished || attempt.transfers().any(|task| matches!(task.result, Some(Ok(Done::Committed)))) {
        return Next::End(Ok(()));
    }
    if let Some(stopping) = &attempt.private.stopping {
        let grace_end = stopping.since.saturating_add(GRACE).unwrap_or(now);
        let staged = attempt.transfers().any(Task::has_staged);
        // A worker that is frozen rather than dead may still hold the sink's locks.
        let may_hold_locks = attempt.plan().is_some_and(|plan| !plan.writes_files)
            && attempt.transfers().filter_map(Task::failure).any(|failure| failure.code == WORKER_LOST);
        // A poll in hand may bring a later state, but its worker may also never answer.
        let has_job = attempt.job().is_some_and(|job| job.state.is_some());
        let last_poll = stopping.since.saturating_add(GRACE / 2).unwrap_or(now);
        return match last.map(|task| task.step) {
            _ if now >= grace_end => Next::End(Err(stopping.cause.clone())),
            Some(Step::Command) if has_job && pending && now < last_poll => Next::Wait(last_poll),
            Some(Step::Command) if has_job => Next::Add(vec![Step::Cancel]),
            Some(Step::Cancel) if last.is_some_and(|task| task.result.is_some()) => {
                Next::End(Err(stopping.cause.clone()))
            }
            Some(Step::Abort) if !staged && last.is_some_and(|task| task.waiting_for.is_some()) => {
                Next::End(Err(stopping.cause.clone()))
            }
            _ if pending => Next::Wait(grace_end),
            Some(step) if (staged || may_hold_locks) && !matches!(step, Step::Abort | Step::Clear(_)) => {
                Next::Add(vec![Step::Abort])
            }
            _ => Next::End(Err(stopping.cause.clone())),
        };
    }
    let deadline = attempt.deadline();
    let has_preparation = attempt.tasks.iter().any(|task| task.step == Step::Prepare);
    if let Some(failure) = attempt.tasks.iter().find_map(Task::failure) {
        return Next::Stop(Cause::Failed(failure.clone()));
    } else if cancelled {
        return Next::Stop(Cause::Cancelled);
    } else if now >= deadline {
        return Next::Stop(Cause::TimedOut);
    } else if let Some(time) = last.and_then(|task| task.rests_until) {
        return if now >= time { Next::Poll } else { Next::Wait(time.min(deadline)) };
    } else if !has_preparation && attempt.transfers().any(|task| task.has_answer) {
        return Next::Add(vec![Step::Prepare]);
    } else if pending || (awaits_callback && last.is_some()) {
        return Next::Wait(deadline);
    }
    match last.map(|task| task.step) {
        None => Next::Add(vec![match attempt.rules.map(|rules| rules.steps) {
            Some(Steps::Copy) | None => Step::Plan,
            Some(Steps::Lookup(_)) => Step::Lookup,
            Some(Steps::Flow) => Step::Flow,
            Some(Steps::Command | Steps::Job | Steps::Callback(_)) => Step::Command,
        }]),
        Some(Step::Plan) if splits == 0 => Next::End(Ok(())),
        Some(Step::Plan) if attempt.plan().is_some_and(|plan| !plan.prepares_once) => {
            Next::Add(vec![Step::Prepare])
        }
        Some(Step::Plan | Step::Prepare) if attempt.transfers().next().is_none() => {
            Next::Add((0..splits).map(Step::Transfer).collect())
        }
        Some(Step::Commit) => Next::Add((0..splits).map(Step::Clear).collect()),
        Some(_) if !has_preparation => Next::Stop(Cause::Failed(Failure::system(
            "InternalError",
            "A worker wrote rows without waiting for 'preCopyScript', which has not run. Run one version everywhere.",
        ))),
        Some(_) => match attempt.progress().check_rows() {
            Ok(()) => Next::Add(vec![Step::Commit]),
            Err(failure) => Next::Stop(Cause::Failed(failure)),
        },
    }
}

/// For an attempt that has ended without success, if its job is not known to have ended too.
pub(super) fn job_warning(attempt: &Attempt) -> Option<String> {
    let job = attempt.job()?;
    // It never left, or its only dispatch was refused.
    let never_started = job.state.is_none()
        && job.attempt <= 1
        && job.failure().is_some_and(|failure| failure.code != WORKER_LOST);
    let cause = match attempt.tasks.get(1).and_then(|cancel| cancel.result.as_ref()) {
        _ if never_started || job.has_succeeded() => return None,
        Some(Ok(_)) => return None,
        Some(Err(failure)) => format!("Cancelling it failed: {}", failure.message),
        None if job.state.is_none() => "The request that starts it got no answer.".to_owned(),
        None => format!("No worker cancelled it within {GRACE:#}."),
    };
    Some(format!("The activity's job may still be running, so stop it where it runs. {cause}"))
}

#[cfg(test)]
mod tests {
    use gristmill_definitions::description::WorkRules;
    use gristmill_proto::CANCELLED;
    use gristmill_proto::v1::CopyPlan;

    use super::*;
    use crate::record::Stopping;

    const START: Timestamp = Timestamp::UNIX_EPOCH;

    /// Runs a Copy of two splits in which `spoil` may change each task's result.
    fn play(spoil: impl Fn(&mut Task)) -> (Vec<Step>, Result<(), Cause>) {
        let mut attempt = Attempt::default();
        loop {
            match next(&attempt, false, START) {
                Next::Add(steps) => attempt.tasks.extend(steps.into_iter().map(|step| {
                    let plan = CopyPlan { splits: vec![String::new(); 2], ..CopyPlan::default() };
                    let done = match step {
                        Step::Plan => Done::Plan(plan),
                        Step::Transfer(_) => Done::Receipt("staged".into()),
                        _ => Done::Finished,
                    };
                    let mut task = Task { result: Some(Ok(done)), ..Task::new(step) };
                    spoil(&mut task);
                    task
                })),
                Next::Stop(cause) => attempt.private.stopping = Some(Stopping { cause, since: START }),
                Next::End(result) => return (attempt.tasks.iter().map(|task| task.step).collect(), result),
                Next::Wait(_) | Next::Poll => panic!("no task is pending"),
            }
        }
    }

    #[test]
    fn a_copy_commits_only_when_every_split_is_confirmed() {
        let until = |end| vec![Step::Plan, Step::Prepare, Step::Transfer(0), Step::Transfer(1), end];
        assert_eq!(play(|_| {}), (until(Step::Commit), Ok(())));

        let failure = Failure::system("Broken", "");
        let broken = play(|task| {
            task.result = task
                .result
                .take()
                .map(|done| if task.step == Step::Transfer(1) { Err(failure.clone()) } else { done })
        });
        assert_eq!(broken, (until(Step::Abort), Err(Cause::Failed(failure))));

        let (steps, result) = play(|task| task.progress.rows_read = 1);
        assert_eq!(steps, until(Step::Abort));
        assert!(matches!(result, Err(Cause::Failed(failure)) if failure.code == "RowCountMismatch"));
    }

    #[test]
    fn a_script_waits_for_the_source_s_first_answer() {
        let plan = CopyPlan { splits: vec![String::new(); 2], prepares_once: true, ..CopyPlan::default() };
        let planned = Task { result: Some(Ok(Done::Plan(plan))), ..Task::new(Step::Plan) };
        let mut attempt = Attempt { tasks: vec![planned], ..Attempt::default() };
        let transfers = vec![Step::Transfer(0), Step::Transfer(1)];
        assert_eq!(next(&attempt, false, START), Next::Add(transfers.clone()));
        attempt.tasks.extend(transfers.into_iter().map(Task::new));
        assert_eq!(next(&attempt, false, START), Next::Wait(attempt.deadline()));
        attempt.tasks[2].has_answer = true;
        assert_eq!(next(&attempt, false, START), Next::Add(vec![Step::Prepare]));
        attempt.tasks.push(Task::new(Step::Prepare));
        attempt.tasks[1..].iter_mut().for_each(|task| task.result = Some(Ok(Done::Finished)));
        assert_eq!(next(&attempt, false, START), Next::Add(vec![Step::Commit]));
    }

    #[test]
    fn a_timeout_stops_an_attempt_even_if_its_worker_never_answers() {
        let mut attempt = Attempt { tasks: vec![Task::new(Step::Plan)], ..Attempt::default() };
        let deadline = START + attempt.private.policy.timeout;
        assert_eq!(next(&attempt, false, START), Next::Wait(deadline));
        assert_eq!(next(&attempt, false, deadline), Next::Stop(Cause::TimedOut));
        attempt.private.stopping = Some(Stopping { cause: Cause::TimedOut, since: deadline });
        assert_eq!(next(&attempt, false, deadline), Next::Wait(deadline + GRACE));
        assert_eq!(next(&attempt, false, deadline + GRACE), Next::End(Err(Cause::TimedOut)));
    }

    /// A command that is stopping, after it has answered with `state`.
    fn stopping(steps: Steps, state: Option<&str>, cause: Cause) -> Attempt {
        let known = gristmill_activities::registry().activity("Validation").unwrap().work().unwrap();
        let rules = Some(&*Box::leak(Box::new(WorkRules { steps, ..*known })));
        let task = Task { attempt: 1, state: state.map(Into::into), ..Task::new(Step::Command) };
        let mut attempt = Attempt { rules, tasks: vec![task], ..Attempt::default() };
        attempt.private.stopping = Some(Stopping { cause, since: START });
        attempt
    }

    #[test]
    fn a_resting_job_is_cancelled_and_a_failure_to_do_so_is_said() {
        for cause in [Cause::Cancelled, Cause::TimedOut, Cause::Failed(Failure::system("Poll", ""))] {
            let resting = |steps| {
                let mut attempt = stopping(steps, Some("7"), cause.clone());
                attempt.tasks[0].rests_until = Some(Timestamp::MAX);
                attempt
            };
            let (plain, end) = (resting(Steps::Command), Next::End(Err(cause.clone())));
            assert_eq!((&next(&plain, true, START), job_warning(&plain)), (&end, None));

            let mut job = resting(Steps::Job);
            assert_eq!(next(&job, true, START), Next::Add(vec![Step::Cancel]));
            job.tasks.push(Task::new(Step::Cancel));
            assert_eq!(next(&job, true, START), Next::Wait(START + GRACE));
            assert_eq!(next(&job, true, START + GRACE), end);
            assert!(job_warning(&job).unwrap().ends_with("No worker cancelled it within 30s."));
            job.tasks[1].result = Some(Err(Failure::system("Refused", "Forbidden.")));
            assert_eq!(next(&job, true, START), end);
            assert!(job_warning(&job).unwrap().ends_with("Cancelling it failed: Forbidden."));
            job.tasks[1].result = Some(Ok(Done::Finished));
            assert_eq!((next(&job, true, START), job_warning(&job)), (end, None));
        }
    }

    #[test]
    fn a_poll_in_hand_is_awaited_for_half_the_grace() {
        let mut job = stopping(Steps::Job, Some("7"), Cause::Cancelled);
        assert_eq!(next(&job, true, START), Next::Wait(START + GRACE / 2));
        assert_eq!(next(&job, true, START + GRACE / 2), Next::Add(vec![Step::Cancel]));
        job.tasks[0].result = Some(Err(Failure::system(CANCELLED, "")));
        assert_eq!(next(&job, true, START), Next::Add(vec![Step::Cancel]));
        job.tasks[0].result = Some(Ok(Done::Output("{}".into())));
        assert_eq!(next(&job, true, START), Next::End(Ok(())));
    }

    #[test]
    fn a_job_that_is_being_started_is_cancelled_once_it_has_a_name() {
        let mut job = stopping(Steps::Job, None, Cause::Cancelled);
        assert_eq!(next(&job, true, START), Next::Wait(START + GRACE));
        assert!(job_warning(&job).unwrap().ends_with("got no answer."));
        job.tasks[0].result = Some(Err(Failure::system(CANCELLED, "")));
        assert_eq!((next(&job, true, START), job_warning(&job)), (Next::End(Err(Cause::Cancelled)), None));
        job.tasks[0] = Task { state: Some("7".into()), rests_until: Some(START), ..Task::new(Step::Command) };
        assert_eq!(next(&job, true, START), Next::Add(vec![Step::Cancel]));
    }
}
