//! Binds a flow for `validate`.

use gristmill_definitions::{Inspection, Problem, Severity};
use gristmill_flow_script::{Binder, Endpoint, Error, Input, Rehearsal};

use super::{FlowCall, FlowSettings, FlowSink, FlowSource};

impl FlowSettings {
    /// Reports every problem that a run would find before it has any rows.
    pub(crate) fn rehearse(&self, inspection: &Inspection) {
        let inspect = |input, endpoint: &Endpoint| match input {
            Input::Source => drop(FlowSource::inspect(&self.step(endpoint, true), inspection)),
            Input::Call => drop(FlowCall::inspect(&self.step(endpoint, true), inspection)),
        };
        let bind = || {
            let mut binder = Binder::new(self.parse()?, jiff::Timestamp::UNIX_EPOCH);
            for name in binder.sinks()?.concat() {
                let sink = binder.sink(&name, &mut Rehearsal(&inspect))?;
                FlowSink::inspect(&self.step(&sink.endpoint, true), &sink, inspection);
            }
            Ok(binder.warnings().to_vec())
        };
        match bind() {
            Ok(warnings) => {
                for warning in warnings {
                    inspection
                        .report(Problem { severity: Severity::Note, ..self.problem(&Error::from(warning)) });
                }
            }
            Err(error) => inspection.report(self.problem(&error)),
        }
    }
}
