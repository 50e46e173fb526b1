//! Keeps secrets out of a run's record, by the rule of [`masking`](gristmill_definitions::masking).

use gristmill_definitions::masking::{Redactor, hide_credentials, is_vault_secret};
use gristmill_definitions::{MASK, same_name};
use gristmill_expression::to_text;
use gristmill_proto::v1::ActivityError;
use serde_json::{Value, json};

use super::attempt::Attempt;
use super::run::{Run, RunRecord};

pub(crate) fn redact_error(error: &mut ActivityError, redactor: &Redactor) {
    (error.message, error.error_code) =
        (redactor.message(&error.message), redactor.message(&error.error_code));
}

impl Attempt {
    /// Puts `output` on record as it may be shown, and keeps the real one for expressions.
    pub(crate) fn record_output(&mut self, output: Value, is_secure: bool, redactor: &Redactor) {
        let Self { record, private, .. } = self;
        private.secure |= is_secure || is_vault_secret(&output);
        if private.secure {
            record.output = json!({"SecureOutput": MASK});
        } else {
            record.output = output.clone();
            private.secure = redactor.value(&mut record.output);
            hide_credentials(&mut record.output);
        }
        private.output = Some(output).filter(|output| *output != record.output);
    }

    /// Masks what it has passed to the parameters that its child's record masks.
    pub(crate) fn mask_arguments(&mut self, child: &RunRecord) {
        let arguments = self.record.input.get_mut("parameters").and_then(Value::as_object_mut);
        for (name, argument) in arguments.into_iter().flatten() {
            if child.parameters.iter().any(|(own, shown)| same_name(own, name) && shown == MASK) {
                *argument = MASK.into();
            }
        }
    }
}

impl Run {
    /// Masks a run that was stored in a format before the fifth, and gives the secrets that it had.
    /// `secrets` are its children's, whose errors it repeats. What it needs to go on stays private.
    pub(crate) fn mask_stored(&mut self, mut secrets: Vec<String>) -> Vec<String> {
        let mut parameters = json!(self.record.parameters);
        for value in [&mut parameters, &mut self.record.variables, &mut self.record.returned] {
            secrets.extend(hide_credentials(value));
        }
        let secure = self.parameters.iter().filter(|(name, _)| parameters[name.as_str()] == MASK);
        secrets.extend(secure.filter_map(|(_, value)| value.as_str().map(str::to_owned)));
        for Attempt { record, private, .. } in &mut self.attempts {
            let sent = hide_credentials(&mut record.input);
            if !record.status.has_ended() {
                private.secrets.extend_from_slice(&sent);
            }
            secrets.extend(sent.into_iter().chain(hide_credentials(&mut record.output.clone())));
        }
        let redactor = Redactor::new(&secrets);
        for attempt in &mut self.attempts {
            let record = &mut attempt.record;
            redactor.value(&mut record.input);
            record.error.iter_mut().for_each(|error| redact_error(error, &redactor));
            record.progress.warnings.iter_mut().for_each(|warning| *warning = redactor.message(warning));
            if record.status.has_ended() {
                let (output, real) = (record.output.take(), attempt.private.output.take());
                // Its record has no more to hide, and would otherwise be masked whole.
                let was_secure = std::mem::take(&mut attempt.private.secure);
                attempt.record_output(output, false, &redactor);
                attempt.private.secure |= was_secure;
                attempt.private.output = real.or(attempt.private.output.take());
            }
        }
        let record = &mut self.record;
        for value in [&mut parameters, &mut record.variables, &mut record.returned] {
            redactor.value(value);
        }
        record
            .parameters
            .iter_mut()
            .for_each(|(name, shown)| *shown = to_text(&parameters[name]).into_owned());
        (record.message, record.error_code) =
            (redactor.message(&record.message), redactor.message(&record.error_code));
        secrets
    }
}
