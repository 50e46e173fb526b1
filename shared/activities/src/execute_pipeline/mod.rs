//! The ExecutePipeline activity, and Fabric's InvokePipeline.

use gristmill_definitions::description::{ActivityDescription, ControlRules, Kind, Notes, Runs, Setting};
use gristmill_definitions::{Control, Given, Resolver, Severity, alternatives, is_deferred, member};
use gristmill_expression::same_name;
use serde_json::{Value, json};

use crate::registry::Activity;
use crate::values::check_size;

pub(crate) static ACTIVITY: Activity = Activity::control(ActivityDescription {
    types: &["ExecutePipeline", "InvokePipeline"],
    help: "Runs another pipeline of the same factory.",
    settings: &[&[
        Setting::object(
            "pipeline",
            "The child.",
            &[&[
                Setting::text("referenceName", "The name of the pipeline to run."),
                Setting::text("type", "It is always a pipeline.").ignored(),
                Setting::text("name", "The reference's own name.").ignored(),
            ]],
        ),
        Setting::new("parameters", Kind::Map(&Kind::Any), "The child's arguments."),
        Setting::flag("waitOnCompletion", true, "Waits for the child, and fails if that fails."),
        Setting::new("operationType", Kind::Choice(&["InvokeFabricPipeline"]), "In Fabric, what is called."),
        Setting::text("pipelineId", "In Fabric, the child's id."),
        Setting::text("workspaceId", "A pipeline's id is unique whatever its workspace.").ignored(),
    ]],
    notes: Notes::NONE,
    runs: Runs::Control(ControlRules { extend_output, ..ControlRules::plain(resolve) }),
});

fn extend_output(kind: &str, output: &mut Value) {
    if let Some(returned) = output.get("pipelineReturnValue").filter(|_| same_name(kind, "InvokePipeline")) {
        output["properties"] = json!({"returnValue": returned});
    }
}

fn resolve(resolver: &mut Resolver, given: Given) -> Option<Control> {
    let (factory, rehearsal) = (resolver.factory, resolver.is_rehearsal());
    let (written, passed) = (given.written.child("parameters").value, given.settings.child("parameters"));
    let arguments =
        passed.value.as_object().filter(|_| !is_deferred(&passed.value)).cloned().unwrap_or_default();
    // One expression may give them all.
    let is_secret =
        |name: &&String| resolver.is_secret(member(&written, name).map_or(&written, |(_, own)| own));
    let secure = arguments.keys().filter(is_secret).cloned().collect();
    resolver.read(&given.settings, |settings| {
        check_size(settings, "parameters");
        let (parameters, waits) = (settings.object("parameters"), settings.is_on("waitOnCompletion"));
        parameters.accept_all();
        let (reference, key) = match settings.nonempty_text("operationType") {
            None => (settings.object("pipeline"), "referenceName"),
            Some(kind) if same_name(&kind, "InvokeFabricPipeline") => (settings.clone(), "pipelineId"),
            Some(kind) => {
                settings.accept_all();
                settings.unsupported(
                    "operationType",
                    format!("Gristmill does not do '{kind}'. It calls pipelines of the same workspace."),
                );
                return None;
            }
        };
        let child = factory
            .pipeline(&reference.required_text(key)?)
            .map_err(|message| reference.invalid(key, message))
            .ok()?;
        if rehearsal && !is_deferred(&passed.value) {
            let declared = || child.parameters.iter().map(|parameter| parameter.name.as_str());
            for name in arguments.keys().filter(|name| !declared().any(|known| same_name(known, name))) {
                let message = format!(
                    "'{}' has no parameter '{name}', so this is not passed. {}",
                    child.name,
                    alternatives(name, declared())
                );
                parameters.report(name, Severity::Note, message);
            }
            let bound = child.bind_for_parent(&arguments);
            for name in declared().filter(|name| !bound.contains_key(*name)) {
                parameters.note(
                    name,
                    format!(
                        "'{}' will fail where it reads '{name}', which has no default. Pass it a value.",
                        child.name
                    ),
                );
            }
        }
        Some(Control::Call { pipeline: child.name.clone(), arguments, secure, waits })
    })
}
