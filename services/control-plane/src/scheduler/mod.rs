//! Decides what a run does next. It touches nothing: it is given the time and the workers' reports,
//! and gathers what is to be saved, and then done.
//!
//! `lists` asks `dependencies` which activities may start, and has `begin` evaluate each against the
//! `history`. `work` follows the `steps` of one that workers run, and `controls` carries out the others.
//! `conclude` ends an attempt. `reuse` chooses what a rerun takes over.

mod begin;
mod conclude;
mod controls;
mod copy_output;
mod dependencies;
mod failed_items;
mod history;
mod lists;
mod reuse;
mod state;
mod steps;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use state::{ChildState, Scheduler};
