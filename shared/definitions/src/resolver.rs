//! Turns an activity into what is to be done, with no expression left in it.

use std::time::Duration;

use gristmill_expression::{Root, suggest};
use serde_json::{Value, json};

use crate::activity::{Activity, Policy};
use crate::control::Control;
use crate::description::{ActivityDescription, Kind, Runs, Setting, Settings};
use crate::document::{Document, ResolvedLinkedService};
use crate::evaluation::{Evaluation, references_in};
use crate::factory::Factory;
use crate::pipeline::Pipeline;
use crate::problem::{Problem, Severity};
use crate::properties::{Inspection, Properties};
use crate::scope::{Nested, RunScope};
use crate::work::Work;

#[derive(Clone, Debug)]
pub enum Action {
    /// For a worker.
    Work(Box<Work>),
    Control(Control),
}

#[derive(Clone, Debug)]
pub struct ResolvedActivity {
    /// `None` comes with a problem, or in validation with a value that only a run will know.
    pub action: Option<Action>,
    pub policy: Policy,
    /// The `typeProperties` for the run's record, with secrets masked.
    pub input: Value,
}

/// An activity's definition, and its `typeProperties` before and after their evaluation.
pub struct Given<'a> {
    pub definition: &'a Document,
    pub written: Document,
    pub settings: Document,
}

/// Resolves one activity, dataset or linked service, and gathers the problems on the way.
pub struct Resolver<'a> {
    pub factory: &'a Factory,
    pub(crate) scope: &'a RunScope<'a>,
    pub(crate) evaluation: Evaluation<'a>,
    /// The self-hosted integration runtime that the linked services so far need.
    pub runtime: Option<String>,
    /// The linked services so far, in validation.
    pub(crate) stores: Vec<ResolvedLinkedService>,
}

impl<'a> Resolver<'a> {
    pub fn new(factory: &'a Factory, scope: &'a RunScope) -> Self {
        Self { factory, scope, evaluation: Evaluation::new(scope, false), runtime: None, stores: Vec::new() }
    }

    pub(crate) fn rehearsing(factory: &'a Factory, scope: &'a RunScope) -> Self {
        Self { evaluation: Evaluation::new(scope, true), ..Self::new(factory, scope) }
    }

    pub fn problems(&self) -> &[Problem] {
        &self.evaluation.problems
    }

    /// The secure values that were used, which no message may show.
    pub fn secrets(&self) -> &[String] {
        &self.evaluation.secrets
    }

    pub fn report(&mut self, place: &Document, severity: Severity, message: impl Into<String>) {
        self.evaluation.problems.push(place.problem(severity, message));
    }

    pub(crate) fn inspect<T>(&mut self, document: &Document, read: impl FnOnce(&Properties) -> T) -> T {
        let inspection = Inspection::new();
        let result = read(&inspection.open(document));
        self.evaluation.problems.extend(inspection.finish());
        result
    }

    pub fn evaluate(&mut self, document: &Document) -> Document {
        self.evaluation.document(document, self.scope)
    }

    /// Reads the `typeProperties` of the activity whose scope this is, by its description.
    pub fn read<T>(&mut self, settings: &Document, read: impl FnOnce(&Properties) -> T) -> T {
        let described: Settings = self.own().and_then(|own| own.description).map_or(&[], |own| own.settings);
        self.inspect(settings, |properties| read(properties.describe(described)))
    }

    /// With `item` as `item()`. It gives the item back. An item may hold any secret that has been read so far.
    pub fn evaluate_for_item(&mut self, document: &Document, item: Value) -> (Document, Value) {
        self.evaluation.discreet |= !self.secrets().is_empty();
        let scope = Nested { root: Root::Item, parameters: item, outer: self.scope };
        (self.evaluation.document(document, &scope), scope.parameters)
    }

    /// Whether this is validation, where what only a run knows is deferred.
    pub fn is_rehearsal(&self) -> bool {
        self.evaluation.rehearsal
    }

    /// Whether what these expressions give is to be kept out of records.
    pub fn is_secret(&self, written: &Value) -> bool {
        self.evaluation.discreet || references_in(written).iter().any(|used| self.scope.is_secure(used))
    }

    pub fn pipeline(&self) -> Option<&'a Pipeline> {
        self.scope.place.map(|place| place.pipeline)
    }

    /// Whether the late setting of the activity whose scope this is gives true by now.
    pub fn late_condition(&mut self) -> bool {
        let Some((activity, key)) =
            self.own().and_then(|own| Some((own, own.description?.control()?.late_setting?)))
        else {
            return true;
        };
        self.evaluation.discreet = activity.secure_input;
        let value = json!({key: self.evaluate(&activity.written(key)).value});
        self.inspect(&Document { value, ..activity.definition.child("typeProperties") }, |settings| {
            settings.condition(key)
        })
    }

    /// The activity whose scope this is.
    pub(crate) fn own(&self) -> Option<&'a Activity> {
        self.scope.place.map(|place| &place.pipeline.activities[place.activity])
    }

    /// The activity whose scope this is. `turn` counts its earlier attempts in the run, and chooses a stand-in.
    pub fn activity(&mut self, turn: usize) -> ResolvedActivity {
        let mut resolved = ResolvedActivity { action: None, policy: Policy::default(), input: Value::Null };
        let Some(activity) = self.own() else { return resolved };
        let (definition, stand_in) =
            (&activity.definition, activity.stand_ins.get(turn).or(activity.stand_ins.last()));
        if activity.description.is_none() && stand_in.is_none() {
            self.refuse(activity);
            return resolved;
        }
        self.evaluation.discreet = activity.secure_input;
        let written = definition.child("typeProperties");
        let mut early = written.clone();
        activity.description.and_then(|own| own.control()?.late_setting).map(|key| early.take(key));
        let mut settings = self.evaluate(&early);
        resolved.input = match settings.child("items").value {
            Value::Array(items) if activity.takes_items() => {
                json!({"ItemsCount": items.len()})
            }
            _ => self.evaluation.masked(&early.value, &settings.value),
        };
        for secret in
            activity.description.iter().flat_map(|own| Kind::Object(own.settings).secrets_in(&settings.value))
        {
            self.evaluation.keep_secret(secret);
        }
        resolved
            .input
            .as_object_mut()
            .into_iter()
            .for_each(|input| input.retain(|_, value| !value.is_null()));
        let own_timeout = activity.description.and_then(|own| self.take_timeout(own, &mut settings));
        resolved.action = match (stand_in, activity.description) {
            (None, Some(description)) => {
                self.inspect(definition, |entry| {
                    entry.accept(&[
                        "name",
                        "type",
                        "description",
                        "dependsOn",
                        "state",
                        "onInactiveMarkAs",
                        "policy",
                    ]);
                    entry.accept(&[
                        "userProperties",
                        "typeProperties",
                        "inputs",
                        "outputs",
                        "linkedServiceName",
                    ]);
                    entry.accept(&["externalReferences", "linkedService", "connectionSettings"]);
                    // Data Factory takes it only among a Web activity's settings, and drops it here.
                    entry.accept(&["connectVia"]);
                });
                let given = Given { definition, written, settings };
                match &description.runs {
                    Runs::Control(rules) => (rules.resolve)(self, given).map(Action::Control),
                    Runs::Work(rules) => Some(Action::Work(Box::new(Work {
                        kind: rules.id.to_owned(),
                        ..(rules.resolve)(self, given)
                    }))),
                }
            }
            _ => stand_in.cloned().map(Action::Control),
        };
        if let Some(Action::Work(work)) = &resolved.action
            && let (Some(source), Some(sink), Some(input)) = (&work.source, &work.sink, resolved.input.as_object_mut())
            // A path may be made from a secret.
            && self.secrets().is_empty()
        {
            input.insert(
                "resolvedDatasets".to_owned(),
                json!({"source": source.summary(), "sink": sink.summary()}),
            );
        }
        let has_policy = matches!(resolved.action, Some(Action::Work(_)));
        let timeout = if has_policy { Policy::default().timeout } else { Duration::MAX };
        let policy = self.evaluate(&definition.child("policy"));
        resolved.policy = self.inspect(&policy, |policy| Policy::from_settings(policy, timeout));
        resolved.policy.timeout = own_timeout.unwrap_or(resolved.policy.timeout);
        resolved
    }

    fn refuse(&mut self, activity: &Activity) {
        let (kind, known) =
            (&activity.kind, self.factory.registry.activities.iter().flat_map(|own| own.types).copied());
        let (severity, message) = match suggest(kind, known) {
            Some(meant) => {
                (Severity::Invalid, format!("'{kind}' is not an activity. Did you mean '{meant}'?"))
            }
            None => (
                Severity::Unsupported,
                format!(
                    "Gristmill does not run '{kind}' activities. To run the rest, give this one a stand-in, or make it inactive."
                ),
            ),
        };
        self.report(&activity.definition.child("type"), severity, message);
    }

    /// Some activities have their timeout among their settings.
    fn take_timeout(
        &mut self,
        description: &ActivityDescription,
        settings: &mut Document,
    ) -> Option<Duration> {
        let key = Setting::find(description.settings, "timeout")?.name;
        let timeout = self.read(settings, |settings| {
            settings.accept_all();
            settings.timespan(key)
        });
        settings.take(key);
        timeout
    }
}
