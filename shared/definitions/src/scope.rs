//! What the expressions of a pipeline, a dataset and a linked service can see.

use std::time::SystemTime;

use gristmill_expression::time::DateTime;
use gristmill_expression::{Reference, Root, Scope, member, same_name};
use serde_json::{Map, Value, json};

use crate::description::Bodies;
use crate::document::deferred;
use crate::factory::Factory;
use crate::masking::is_credential;
use crate::parameter::Parameter;
use crate::pipeline::Pipeline;
use crate::problem::alternatives;

/// What `pipeline()` gives. It is made once for a run.
pub struct RunFacts {
    value: Value,
    secure_parameters: Vec<String>,
    secure_globals: Vec<String>,
}

/// The names of the facts that differ from run to run, besides its parameters.
const RUN_FACTS: [&str; 8] = [
    "RunId",
    "GroupId",
    "TriggerType",
    "TriggerId",
    "TriggerName",
    "TriggerTime",
    "TriggeredByPipelineName",
    "TriggeredByPipelineRunId",
];

fn secure_names(parameters: &[Parameter]) -> Vec<String> {
    parameters.iter().filter(|parameter| parameter.is_secure()).map(|secure| secure.name.clone()).collect()
}

impl RunFacts {
    /// For a dataset, a linked service or a trigger outside any pipeline.
    pub fn of_factory(factory: &Factory) -> Self {
        let globals = factory.global_parameters.iter();
        let globals: Map<_, _> = globals.map(|global| (global.name.clone(), global.initial())).collect();
        Self {
            value: json!({"DataFactory": factory.name, "globalParameters": globals, "parameters": {}}),
            secure_parameters: Vec::new(),
            secure_globals: secure_names(&factory.global_parameters),
        }
    }

    /// `own` has the run's `parameters`, its `RunId` and the like. `secure` names the parameters that
    /// hold a secret without being declared so.
    pub fn of_run(factory: &Factory, pipeline: &Pipeline, own: &Value, secure: &[String]) -> Self {
        let mut facts = Self::of_factory(factory);
        let value = &mut facts.value;
        RUN_FACTS.iter().chain(&["parameters"]).for_each(|name| value[name] = own[name].clone());
        value["Pipeline"] =
            pipeline.id.as_ref().filter(|id| !id.is_empty()).unwrap_or(&pipeline.name).as_str().into();
        if pipeline.id.is_some() {
            let given = |name| {
                member(&factory.library_variables, name).map_or_else(deferred, |(_, value)| value.clone())
            };
            value["libraryVariables"] =
                pipeline.library_variables.iter().map(|(name, _)| (name, given(name))).collect();
            value["PipelineName"] = pipeline.name.as_str().into();
        }
        Self { secure_parameters: [&secure_names(&pipeline.parameters), secure].concat(), ..facts }
    }

    /// For validation: every name is there, and every value that depends on the run is deferred.
    pub(crate) fn of_rehearsal(factory: &Factory, pipeline: &Pipeline) -> Self {
        let mut own: Value = RUN_FACTS.iter().map(|name| (*name, deferred())).collect();
        own["parameters"] =
            pipeline.parameters.iter().map(|parameter| (&parameter.name, deferred())).collect();
        Self::of_run(factory, pipeline, &own, &[])
    }
}

#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub value: &'a Value,
    /// It is a secret, or was made from one.
    pub secure: bool,
}

/// What a run has come to, as one of its activities sees it. The indexes are the pipeline's.
pub trait History: Sync {
    /// What `activity('name')` gives, which has `Status`, `Output` and `Error`.
    fn activity(&self, index: usize) -> Known<'_>;

    fn variable(&self, index: usize) -> Known<'_>;

    /// That of the nearest ForEach. It is asked for only within one.
    fn item(&self) -> Known<'_>;
}

/// A history in which everything is deferred.
pub(crate) struct Unknown(pub Value);

impl History for Unknown {
    fn activity(&self, _: usize) -> Known<'_> {
        self.item()
    }

    fn variable(&self, _: usize) -> Known<'_> {
        self.item()
    }

    fn item(&self) -> Known<'_> {
        Known { value: &self.0, secure: false }
    }
}

/// The view from one activity, which sees the activities that it and its containers wait for.
#[derive(Clone, Copy)]
pub struct RunScope<'a> {
    facts: &'a RunFacts,
    pub(crate) place: Option<ActivityInPipeline<'a>>,
    now: SystemTime,
}

#[derive(Clone, Copy)]
pub(crate) struct ActivityInPipeline<'a> {
    pub pipeline: &'a Pipeline,
    pub activity: usize,
    history: &'a dyn History,
}

impl<'a> RunScope<'a> {
    pub fn without_pipeline(facts: &'a RunFacts) -> Self {
        Self { facts, place: None, now: SystemTime::now() }
    }

    pub fn new(
        facts: &'a RunFacts,
        pipeline: &'a Pipeline,
        activity: usize,
        history: &'a dyn History,
        now: SystemTime,
    ) -> Self {
        Self { facts, place: Some(ActivityInPipeline { pipeline, activity, history }), now }
    }

    /// Whether the reference can reach a secret.
    pub(crate) fn is_secure(&self, reference: &Reference) -> bool {
        let step = |index: usize| reference.path.get(index).map(|step| step.name.as_str());
        let group = |name: &str| step(0).is_none_or(|first| same_name(first, name));
        let among =
            |names: &[String]| names.iter().any(|secure| step(1).is_none_or(|name| same_name(secure, name)));
        // A parameter's own name is judged with its type.
        let mut members = reference.path.iter().skip(if reference.root == Root::Pipeline { 2 } else { 0 });
        match (&reference.root, self.place) {
            (Root::Pipeline | Root::Activity(_) | Root::Variable(_) | Root::Item, _)
                if members.any(|step| is_credential(&step.name)) =>
            {
                true
            }
            (Root::Pipeline, _) => {
                (group("parameters") && among(&self.facts.secure_parameters))
                    || (group("globalParameters") && among(&self.facts.secure_globals))
            }
            (Root::Activity(_), _) if !group("output") => false,
            // A name that is computed may be any.
            (Root::Activity(name), Some(ActivityInPipeline { pipeline, history, .. })) if name.is_empty() => {
                (0..pipeline.activities.len()).any(|index| history.activity(index).secure)
            }
            (Root::Variable(name), Some(ActivityInPipeline { pipeline, history, .. })) if name.is_empty() => {
                (0..pipeline.variables.len()).any(|index| history.variable(index).secure)
            }
            (root, _) => self.find(root).is_ok_and(|known| known.secure),
        }
    }

    fn find(&self, root: &Root) -> Result<Known<'a>, String> {
        match (root, self.place) {
            (Root::Pipeline, _) => Ok(Known { value: &self.facts.value, secure: false }),
            (Root::Variable(name), Some(place)) => Ok(place.history.variable(place.pipeline.variable(name)?)),
            (Root::Activity(name), Some(place)) => Ok(place.history.activity(place.visible(name)?)),
            (Root::Item, Some(place)) if place.is_in_for_each() => Ok(place.history.item()),
            (Root::Item, _) => Err("item() has a value only inside a ForEach or a Filter.".to_owned()),
            (Root::Dataset, _) => Err("dataset() has a value only in a dataset.".to_owned()),
            (Root::LinkedService, _) => {
                Err("linkedService() has a value only in a linked service.".to_owned())
            }
            (Root::Trigger | Root::TriggerBody, _) => {
                Err(format!("{root} has a value only in a trigger. Pass it to the pipeline as a parameter."))
            }
            _ => Err(format!("{root} has a value only in a pipeline.")),
        }
    }
}

impl ActivityInPipeline<'_> {
    fn is_in_for_each(&self) -> bool {
        self.pipeline
            .enclosing(self.activity)
            .skip(1)
            .any(|outer| self.pipeline.activities[outer].container() == Bodies::ForEach)
    }

    /// The index of an activity that has ended whenever this one's expressions are evaluated.
    fn visible(&self, name: &str) -> Result<usize, String> {
        let Self { pipeline, activity, .. } = *self;
        let names = || pipeline.activities.iter().map(|activity| activity.name.as_str());
        // Microsoft's tutorials print names with spaces around them.
        let found =
            [name, name.trim()].into_iter().find_map(|name| names().position(|known| same_name(known, name)));
        let found =
            found.ok_or_else(|| format!("There is no activity '{name}'. {}", alternatives(name, names())))?;
        let awaited: Vec<usize> =
            pipeline.enclosing(activity).flat_map(|own| pipeline.ancestors(own)).collect();
        for outer in pipeline.enclosing(found) {
            let container = &pipeline.activities[outer];
            if outer != found
                && container.container() == Bodies::ForEach
                && !pipeline.enclosing(activity).skip(1).any(|own| own == outer)
            {
                return Err(format!(
                    "'{name}' runs once for each item of '{}', so it has no result outside. Gather its results with AppendVariable.",
                    container.name
                ));
            }
            // An Until's expression comes after its body.
            if awaited.contains(&outer)
                || (outer == activity && outer != found && container.container() == Bodies::Until)
            {
                return Ok(found);
            }
        }
        Err(format!("This activity does not wait for '{name}'. Add that one to its 'dependsOn'."))
    }
}

impl Scope for RunScope<'_> {
    fn root(&self, root: &Root) -> Result<&Value, String> {
        self.find(root).map(|known| known.value)
    }

    fn now(&self) -> DateTime {
        DateTime::at(self.now)
    }
}

/// A dataset's or a linked service's parameters, or a Filter's item, over the scope that uses it.
pub(crate) struct Nested<'a> {
    pub root: Root,
    pub parameters: Value,
    pub outer: &'a dyn Scope,
}

impl Scope for Nested<'_> {
    fn root(&self, root: &Root) -> Result<&Value, String> {
        if *root == self.root { Ok(&self.parameters) } else { self.outer.root(root) }
    }

    fn now(&self) -> DateTime {
        self.outer.now()
    }
}

/// A time as the system variables give it.
pub fn time_text(time: jiff::Timestamp) -> String {
    // Whole microseconds, so that it fits a store that has no finer times.
    time.strftime("%Y-%m-%dT%H:%M:%S%.6f0Z").to_string()
}
