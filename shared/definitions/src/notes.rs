//! What runs here, but is likely not to do what its author meant.

use gristmill_expression::{Root, same_name};

use crate::activity::Activity;
use crate::description::Bodies;
use crate::evaluation::references_in;
use crate::pipeline::Pipeline;
use crate::problem::{Problem, Severity};

fn is_loop(activity: &Activity) -> bool {
    matches!(activity.container(), Bodies::ForEach | Bodies::Until)
}

pub(crate) fn of(pipeline: &Pipeline, index: usize) -> Vec<Problem> {
    let activity = &pipeline.activities[index];
    let mut notes = activity.description.map(|own| (own.notes.own)(pipeline, index)).unwrap_or_default();
    if let Some(outer) = activity.parent.map(|outer| &pipeline.activities[outer])
        && !activity.bodies.is_empty()
        && (!is_loop(outer) || is_loop(activity))
    {
        notes.push(format!("Data Factory would refuse {} within {}.", activity.kind, outer.kind));
    }
    for used in &references_in(&activity.definition.value) {
        let (Root::Activity(name), [output, part, ..]) = (&used.root, used.path.as_slice()) else { continue };
        let other = pipeline.activities.iter().find(|other| same_name(&other.name, name));
        let other = other.filter(|_| same_name(&output.name, "output") && !part.optional);
        notes.extend(other.and_then(|other| (other.description?.notes.of_output)(other, &part.name)));
    }
    notes.into_iter().map(|note| activity.definition.problem(Severity::Note, note)).collect()
}

/// For an activity through which its pipeline calls itself.
pub(crate) fn recursion(pipeline: &Pipeline, index: usize, is_endless: bool) -> Problem {
    let (place, name) = (&pipeline.activities[index].definition, &pipeline.name);
    match is_endless {
        true => place.problem(Severity::Invalid, format!("'{name}' always calls itself through this, so it would never end. Put the call under a condition.")),
        false => place.problem(Severity::Note, format!("'{name}' may call itself through this. Recursion that runs away fails.")),
    }
}
