//! Which worker has which task. The `dispatcher` guards a `pool` of workers and queued tasks.
//!
//! Nothing here is stored: after a crash, every unfinished task is submitted again under a new attempt
//! number. A control plane that stops in good order tells its workers to move with their tasks, and its
//! successor expects them.

mod dispatcher;
mod executors;
mod nodes;
mod pool;
mod task;
#[cfg(test)]
mod tests;
mod worker;

pub(crate) use dispatcher::Dispatcher;
pub(crate) use task::Submission;
