//! Runs in progress.
//!
//! A `driver` has a `flow` decide what is due. The flow asks `schedule` which activities of a list
//! may start, `begin`s each, has `steps` say what a worker does next, and `conclude`s it.

mod begin;
mod children;
mod conclude;
mod copy_output;
mod driver;
mod flow;
mod launch;
mod ledger;
mod live;
mod redaction;
mod rerun;
mod reuse;
mod schedule;
mod state;
mod steps;
mod tasks;
mod telemetry;
mod view;

use std::collections::HashMap;
use std::sync::Arc;

use driver::{Driver, Event};
use flow::{ChildNews, Flow};
use futures::future::BoxFuture;
use gristmill_proto::v1::Status;
pub(crate) use launch::Launch;
pub(crate) use live::Live;
pub(crate) use rerun::{Hindrance, Rerun, latest};
pub(crate) use state::{ActivityRecord, Attempt, Run, RunRecord};
use tokio::sync::{mpsc, watch};
use tracing::Instrument;
pub(crate) use view::{outline, wire_time};

use crate::Parts;
use crate::catalog::Version;
use crate::store::{Changes, Error, Mode, Result};

/// Records a new run and drives it, unless one has its id already. It gives whichever is recorded.
/// `changes` has what else is to be saved in the same step.
pub(crate) async fn start(
    parts: &Arc<Parts>,
    version: Arc<Version>,
    run: Run,
    changes: Changes,
) -> Result<RunRecord> {
    let parts = parts.clone();
    // As a task, so that a caller who is dropped cannot leave a run recorded and not driven.
    let starting = tokio::spawn(async move {
        let _alone = parts.live.starting.lock().await;
        if let Some(earlier) = parts.store.record(&run.record.id).await? {
            return Ok(earlier);
        }
        // A save that fails may have been committed all the same, so it is seen through.
        let outline = version.factory.pipeline(&run.record.pipeline).map(outline).unwrap_or_default();
        let changes = Changes { attempts: (0..run.attempts.len()).collect(), outline, ..changes };
        while let Err(error) = parts.store.save(&run, &changes).await {
            parts.bear(error).await?;
        }
        let record = run.record.clone();
        if record.status.has_ended() {
            telemetry::run_ended(&record);
            parts.triggers.wake.notify_one();
        } else {
            tokio::spawn(enlist(&parts, version, run));
        }
        Ok(record)
    });
    starting.await.unwrap_or(Err(Error::Crashed))
}

/// Makes a run known at once, and gives the future that drives it.
fn enlist(parts: &Arc<Parts>, version: Arc<Version>, run: Run) -> BoxFuture<'static, ()> {
    let (events, inbox) = mpsc::unbounded_channel();
    let (view, watcher) = watch::channel(run.view(false));
    let (parts, record) = (parts.clone(), run.record.clone());
    let concurrency =
        version.factory.pipeline(&record.pipeline).ok().and_then(|pipeline| pipeline.concurrency);
    parts.live.add(&record, concurrency, events.clone(), watcher);
    let (scope, counted) =
        (telemetry::place(&record, &record.id).log_scope(&record.id), parts.live.drivers.token());
    let expected = driver::expect_kept(&parts, &run, &events);
    let whole = async move {
        let driving = async {
            expected?;
            let pipeline = version.factory.pipeline(&record.pipeline).map_err(|_| Error::Record)?;
            let (reporter, flow) =
                (telemetry::Reporter::new(&run), Flow::new(&version.factory, pipeline, run));
            let mut driver =
                Driver { parts: &parts, version: &version, pipeline, flow, events, view, reporter };
            driver.drive(inbox).await?;
            telemetry::run_ended(&driver.flow.run.record);
            Ok(driver.flow.ending())
        };
        let news = match parts.end.run_until_cancelled(driving).await {
            Some(Ok(news)) => news,
            // It keeps its place in the queue, and the next term carries on with it.
            None | Some(Err(Error::Deposed)) => return,
            Some(Err(error)) => {
                tracing::error!(%error, "a run cannot go on");
                ChildNews::Refused(error.to_string())
            }
        };
        if let Some(parent) = record.callers.last() {
            parts.live.send(&parent.run_id, Event::Child(record.call, news));
        }
        parts.live.remove(&record);
        parts.triggers.wake.notify_one();
        drop(counted);
    };
    Box::pin(whole.instrument(scope))
}

/// Fails the runs whose own process has died. A server also carries on with those that it had begun.
pub(crate) async fn recover(parts: &Arc<Parts>) -> Result<()> {
    let store = &parts.store;
    for id in store.orphans().await? {
        let Some(mut run) = store.load(&id, false).await? else { continue };
        let (record, now) = (&mut run.record, jiff::Timestamp::now());
        (record.status, record.ended, record.updated) = (Status::Failed, Some(now), now);
        "The 'gristmill run' that had this run ended before it did.".clone_into(&mut record.message);
        let mut changes = Changes::default();
        for (position, attempt) in
            run.attempts.iter_mut().enumerate().filter(|(_, a)| !a.record.status.has_ended())
        {
            (attempt.record.status, attempt.record.ended) = (Status::Cancelled, Some(now));
            changes.attempts.insert(position);
        }
        store.save(&run, &changes).await?;
    }
    if store.mode() == Mode::Server {
        let (mut versions, mut drivers) = (HashMap::new(), Vec::new());
        for id in store.unfinished().await? {
            let run = store.load(&id, true).await?.ok_or(Error::Record)?;
            let definitions = run.record.definitions.clone().ok_or(Error::Record)?;
            if !versions.contains_key(&definitions) {
                versions.insert(
                    definitions.clone(),
                    Version::new(
                        Some(definitions.clone()),
                        store.definitions(&definitions).await?,
                        parts.registry,
                    ),
                );
            }
            drivers.push(enlist(parts, versions[&definitions].clone(), run));
        }
        // Only now, so that a parent and its child find each other.
        drivers.into_iter().for_each(|driver| drop(tokio::spawn(driver)));
    }
    Ok(())
}
