//! What a kind of activity declares.

use serde_json::{Map, Value};

use super::Settings;
use crate::activity::Activity;
use crate::control::Control;
use crate::pipeline::Pipeline;
use crate::resolver::{Given, Resolver};
use crate::work::Work;

#[derive(Debug)]
pub struct ActivityDescription {
    /// Data Factory's name first.
    pub types: &'static [&'static str],
    pub help: &'static str,
    /// Its `typeProperties`. A `timeout` among them takes the place of its policy's.
    pub settings: Settings,
    pub notes: Notes,
    pub runs: Runs,
}

#[derive(Debug)]
pub enum Runs {
    /// In the control plane, since it touches no store.
    Control(ControlRules),
    /// On workers.
    Work(WorkRules),
}

#[derive(Debug)]
pub struct ControlRules {
    /// `None` comes with a problem.
    pub resolve: fn(&mut Resolver, Given) -> Option<Control>,
    pub bodies: Bodies,
    /// The setting that is evaluated for each iteration or item, and not as the activity starts.
    pub late_setting: Option<&'static str>,
    /// Whether it goes through `items`, of which its record shows only the count.
    pub takes_items: bool,
    /// Adds what the output has under this one of its `types`.
    pub extend_output: fn(&str, &mut Value),
}

/// The lists of activities that a container holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bodies {
    None,
    /// `activities`, once for each item.
    ForEach,
    /// `activities`, until its late setting is true.
    Until,
    /// Each with its setting's name and its own. With `has_cases`, the `activities` of each of `cases` come first.
    Branches {
        has_cases: bool,
        named: &'static [(&'static str, &'static str)],
    },
}

#[derive(Debug)]
pub struct WorkRules {
    /// Names it in tasks and in stored runs, so it never changes.
    pub id: &'static str,
    /// Follows its references. The caller sets the work's `kind`.
    pub resolve: fn(&mut Resolver, Given) -> Work,
    pub steps: Steps,
    /// Data Factory's `errorCode` for its failures.
    pub error_code: &'static str,
    /// Whether it may run again when nobody knows how far it came. A source that changes data says so itself.
    pub is_repeatable: fn(&Work) -> bool,
    /// Whether its URL can be its own, so that no override of a linked service reaches it.
    pub has_own_url: bool,
}

/// The tasks into which the control plane divides it.
#[derive(Clone, Copy, Debug)]
pub enum Steps {
    /// Plan, prepare, transfer and commit.
    Copy,
    /// One task that reads rows.
    Lookup(Preview),
    /// One task, for a transformer.
    Flow,
    /// One task, which may ask to be run again.
    Command,
    /// A command that starts a job elsewhere, and then polls it. If the activity stops before the job
    /// has ended, one more task calls the command's `cancel`.
    Job,
    /// A command, and then the wait for a callback, whose body this reads.
    Callback(fn(&Work, &Map<String, Value>) -> CallbackResult),
}

/// How an activity that reads rows serves as a dataset's preview.
#[derive(Clone, Copy, Debug)]
pub struct Preview {
    /// The `typeProperties` with which it gives every row.
    pub settings: fn() -> Value,
    /// The member of its output that has them.
    pub rows: &'static str,
}

/// What a callback makes of its activity.
pub struct CallbackResult {
    pub output: Value,
    /// The code and the message, if it fails.
    pub error: Option<(String, String)>,
}

/// What `validate` points out: it runs, but is likely not to do what its author meant.
#[derive(Debug)]
pub struct Notes {
    /// For the activity with this index.
    pub own: fn(&Pipeline, usize) -> Vec<String>,
    /// For another activity that reads this member of its output.
    pub of_output: fn(&Activity, &str) -> Option<String>,
}

impl Notes {
    pub const NONE: Self = Self { own: |_, _| Vec::new(), of_output: |_, _| None };
}

impl ControlRules {
    /// For one that holds no activities, and evaluates all its settings at once.
    pub const fn plain(resolve: fn(&mut Resolver, Given) -> Option<Control>) -> Self {
        Self {
            resolve,
            bodies: Bodies::None,
            late_setting: None,
            takes_items: false,
            extend_output: |_, _| {},
        }
    }
}

impl ActivityDescription {
    pub const fn control(&self) -> Option<&ControlRules> {
        match &self.runs {
            Runs::Control(rules) => Some(rules),
            Runs::Work(_) => None,
        }
    }

    pub const fn work(&self) -> Option<&WorkRules> {
        match &self.runs {
            Runs::Control(_) => None,
            Runs::Work(rules) => Some(rules),
        }
    }
}
