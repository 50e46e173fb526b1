//! `eval`.

use gristmill_expression::{EmptyScope, Root, Scope, Template};
use serde_json::{Value, json};

use crate::arguments::Eval;
use crate::exit::{Exit, Outcome};
use crate::screen;

/// What `pipeline()` gives.
struct Given(Value);

impl Scope for Given {
    fn root(&self, root: &Root) -> Result<&Value, String> {
        if *root == Root::Pipeline { Ok(&self.0) } else { EmptyScope.root(root) }
    }
}

fn print(value: Value, json: bool) {
    match value {
        Value::String(text) if !json => screen::print(text),
        value => screen::print_json(&value),
    }
}

#[cfg(feature = "flows")]
fn of_flow(arguments: &Eval) -> Result<Value, Exit> {
    if !arguments.parameters.by_name()?.is_empty() {
        return Err(Exit::refused(
            "With --flow there are no parameters. Write their values into the expression.",
        ));
    }
    let evaluated = gristmill_flow_script::evaluate(&arguments.expression, jiff::Timestamp::now());
    evaluated.map(|(value, _)| value).map_err(Exit::refused)
}

pub fn run(arguments: &Eval, json: bool) -> Outcome {
    #[cfg(feature = "flows")]
    if arguments.flow {
        return of_flow(arguments).map(|value| print(value, json));
    }
    // With no declaration to go by, a value is JSON where it can be, and else text.
    let typed =
        |(name, text): (String, String)| (name, serde_json::from_str(&text).unwrap_or(Value::String(text)));
    let parameters: Value = arguments.parameters.by_name()?.into_iter().map(typed).collect();
    let text = &arguments.expression;
    if !Template::is_dynamic(text) && text.ends_with(')') && Template::parse(&format!("@{text}")).is_ok() {
        screen::say(format!("{} This is plain text. An expression starts with '@'.", screen::Mark::Note));
    }
    let template = Template::parse(text).map_err(Exit::refused)?;
    print(template.evaluate(&Given(json!({"parameters": parameters}))).map_err(Exit::failed)?, json);
    Ok(())
}
