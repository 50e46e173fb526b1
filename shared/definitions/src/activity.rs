//! An activity's place in its pipeline: its name, its dependencies and its policy.

use std::time::Duration;

use gristmill_expression::same_name;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::control::Control;
use crate::description::{ActivityDescription, Bodies, Kind, Registry, Setting, Settings};
use crate::document::{Document, member_mut};
use crate::problem::alternatives;
use crate::properties::Properties;

#[derive(Clone, Debug)]
pub struct Activity {
    pub name: String,
    /// Its `type`, as written.
    pub kind: String,
    /// `None` for a type that Gristmill does not run.
    pub description: Option<&'static ActivityDescription>,
    pub depends_on: Vec<Dependency>,
    /// What an inactive activity counts as.
    pub inactive: Option<Outcome>,
    pub secure_input: bool,
    pub secure_output: bool,
    /// The container that holds it, as an index into the pipeline's activities.
    pub parent: Option<usize>,
    /// A container's lists of activities, as indexes: a loop's one; an IfCondition's for true and
    /// for false; a Switch's for each case and then its default.
    pub bodies: Vec<Vec<usize>>,
    /// What it gives in place of running: each in turn, and the last from then on.
    pub stand_ins: Vec<Control>,
    /// The activity without its bodies, unevaluated.
    pub(crate) definition: Document,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    /// An index into the pipeline's activities.
    pub activity: usize,
    /// Any one of them will do.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    Failed,
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Is(Outcome),
    Completed,
}

const CONDITIONS: [(&str, Condition); 4] = [
    ("Succeeded", Condition::Is(Outcome::Succeeded)),
    ("Failed", Condition::Is(Outcome::Failed)),
    ("Skipped", Condition::Is(Outcome::Skipped)),
    ("Completed", Condition::Completed),
];

impl Condition {
    pub fn name(self) -> &'static str {
        CONDITIONS.iter().find(|(_, condition)| *condition == self).map_or("", |(name, _)| name)
    }
}

impl Dependency {
    pub fn is_met_by(&self, outcome: Outcome) -> bool {
        self.conditions.iter().any(|condition| match condition {
            Condition::Is(wanted) => *wanted == outcome,
            Condition::Completed => outcome != Outcome::Skipped,
        })
    }

    fn parse(entry: &Properties, names: &[String], first: usize) -> Option<Self> {
        let condition = |written: String| {
            let known = CONDITIONS.iter().find(|(name, _)| same_name(name, &written));
            if known.is_none() {
                let hint = alternatives(&written, CONDITIONS.map(|(name, _)| name));
                entry.invalid("dependencyConditions", format!("'{written}' is not a condition. {hint}"));
            }
            known.map(|(_, condition)| *condition)
        };
        let mut conditions: Vec<_> =
            entry.texts("dependencyConditions").into_iter().filter_map(condition).collect();
        if conditions.is_empty() {
            conditions.push(Condition::Is(Outcome::Succeeded));
        }
        let name = entry.required_text("activity")?;
        let activity = names.iter().position(|known| same_name(known, &name));
        if activity.is_none() {
            let hint = alternatives(&name, names.iter().map(String::as_str));
            entry.invalid("activity", format!("There is no activity '{name}' beside this one. {hint}"));
        }
        Some(Self { activity: first + activity?, conditions })
    }
}

impl Activity {
    /// `names` are those of all the activities in the same list, which starts at the index `first`.
    pub(crate) fn parse(
        entry: &Properties,
        names: &[String],
        first: usize,
        parent: Option<usize>,
        registry: &Registry,
    ) -> Self {
        // The resolver reads the rest, which depends on the type.
        entry.accept_all();
        let mut depends_on: Vec<Dependency> = Vec::new();
        for dependency in
            entry.objects("dependsOn").iter().filter_map(|entry| Dependency::parse(entry, names, first))
        {
            match depends_on.iter_mut().find(|earlier| earlier.activity == dependency.activity) {
                Some(earlier) => earlier.conditions.extend(dependency.conditions),
                None => depends_on.push(dependency),
            }
        }
        let marks =
            [("Succeeded", Outcome::Succeeded), ("Failed", Outcome::Failed), ("Skipped", Outcome::Skipped)];
        let mark = entry.choice("onInactiveMarkAs", &marks).unwrap_or(Outcome::Succeeded);
        let inactive = entry.choice("state", &[("Active", false), ("Inactive", true)]).unwrap_or(false);
        let policy = entry.object("policy");
        policy.accept_all();
        let [name, kind] = ["name", "type"].map(|key| entry.required_text(key).unwrap_or_default());
        Self {
            name,
            description: registry.activity(&kind),
            kind,
            depends_on,
            inactive: inactive.then_some(mark),
            secure_input: policy.flag("secureInput").unwrap_or(false),
            secure_output: policy.flag("secureOutput").unwrap_or(false),
            parent,
            bodies: Vec::new(),
            stand_ins: Vec::new(),
            definition: entry.detach(""),
        }
    }

    /// Which lists of activities its type holds.
    pub fn container(&self) -> Bodies {
        self.description.and_then(ActivityDescription::control).map_or(Bodies::None, |rules| rules.bodies)
    }

    pub fn takes_items(&self) -> bool {
        self.description.and_then(ActivityDescription::control).is_some_and(|rules| rules.takes_items)
    }

    /// One of its `typeProperties`, unevaluated.
    pub fn written(&self, key: &str) -> Document {
        self.definition.child("typeProperties").child(key)
    }

    /// What people call one of a container's bodies. A loop's has no name.
    pub fn body_name(&self, body: usize) -> String {
        let Bodies::Branches { named, .. } = self.container() else { return String::new() };
        let cases = self.written("cases").items();
        match cases.get(body) {
            Some(case) => format!("Case {}", gristmill_expression::to_text(&case.child("value").value)),
            None => named.get(body - cases.len()).map_or("", |(_, name)| name).to_owned(),
        }
    }

    /// Differs whenever its own settings do.
    pub fn settings(&self) -> String {
        self.definition.child("typeProperties").value.to_string()
    }

    /// The entries of each of a container's bodies, which it takes out of its own definition.
    pub(crate) fn take_bodies<'a>(&mut self, entry: &Properties<'a>) -> Vec<Vec<Properties<'a>>> {
        let (keys, has_cases) = match self.container() {
            Bodies::None => return Vec::new(),
            Bodies::ForEach | Bodies::Until => (vec!["activities"], false),
            Bodies::Branches { has_cases, named } => (named.iter().map(|(key, _)| *key).collect(), has_cases),
        };
        let settings = entry.object("typeProperties");
        let cases = if has_cases { settings.objects("cases") } else { Vec::new() };
        cases.iter().chain([&settings]).for_each(Properties::accept_all);
        if let Some(own) = member_mut(&mut self.definition.value, "typeProperties") {
            keys.iter().for_each(|key| drop(member_mut(own, key).map(Value::take)));
            for case in member_mut(own, "cases").and_then(Value::as_array_mut).into_iter().flatten() {
                member_mut(case, "activities").map(Value::take);
            }
        }
        cases
            .iter()
            .map(|case| case.objects("activities"))
            .chain(keys.iter().map(|key| settings.objects(key)))
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// For each attempt.
    pub timeout: Duration,
    /// Attempts beyond the first.
    pub retry: u32,
    pub retry_interval: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(12 * 3600), retry: 0, retry_interval: Duration::from_secs(30) }
    }
}

impl Policy {
    pub const SETTINGS: Settings = &[&[
        Setting::new(
            "timeout",
            Kind::Timespan,
            "The longest that one attempt may take. Without it, a Copy or the like has 12 hours.",
        )
        .zero_is_unset(),
        Setting::new("retry", Kind::COUNT, "Attempts beyond the first.").default("0"),
        Setting::new("retryIntervalInSeconds", Kind::Integer(0, 86_400), "The pause before each retry.")
            .default("30"),
        Setting::flag("secureInput", false, "Keeps the input out of the run's record."),
        Setting::flag("secureOutput", false, "Keeps the output out of the run's record."),
    ]];

    /// Reads a policy whose expressions have been evaluated. `timeout` is its default.
    pub(crate) fn from_settings(policy: &Properties, timeout: Duration) -> Self {
        policy.describe(Self::SETTINGS).accept(&["secureInput", "secureOutput"]);
        Self {
            timeout: policy.timespan("timeout").unwrap_or(timeout),
            retry: policy.number("retry").unwrap_or_default(),
            retry_interval: Duration::from_secs(policy.number("retryIntervalInSeconds").unwrap_or_default()),
        }
    }
}
