//! Calls a stored procedure: as an activity, as a source or as a sink.

use async_trait::async_trait;
use gristmill_connector_api::{Answer, Command, Context, Error, Invocation, LinkedService, Result};
use gristmill_definitions::{Properties, alternatives, same_name};
use gristmill_expression::to_text;
use gristmill_rows::{Cell, InterimType};
use gristmill_sql::Session as _;
use gristmill_sql::parameter::{self, Parameter};
use serde_json::json;
use tiberius::ColumnData;

use super::login::is_among;
use super::server::Server;
use super::session::{Reply, Session, drain};
use super::{encode, name_at, probe};

/// A parameter is missing, surplus or unknown.
const WRONG_PARAMETERS: [u32; 4] = [201, 8144, 8145, 8146];

#[derive(Clone)]
pub(super) struct Procedure {
    /// Quoted.
    pub name: String,
    parameters: Vec<Parameter>,
}

/// A parameter's name cannot be quoted, so it is checked.
pub(super) fn parameter_name(settings: &Properties, key: &str, name: &str) -> String {
    let name = name.trim().trim_start_matches('@');
    if !name.chars().all(|c| c.is_alphanumeric() || "_@#$".contains(c)) {
        settings.invalid(key, format!("'{name}' cannot name a parameter. Use letters, digits and '_'."));
    }
    name.to_owned()
}

/// `None` is null.
pub(super) fn bind(parameter: &Parameter) -> Result<Option<ColumnData<'static>>> {
    let value = parameter.read(|cell| match cell {
        Cell::Null => Ok(None),
        Cell::String(text) | Cell::Json(text) => Ok(Some(ColumnData::String(Some(text.to_owned().into())))),
        Cell::Bytes(bytes) => Ok(Some(ColumnData::Binary(Some(bytes.to_vec().into())))),
        scalar => encode::value(scalar).map(encode::parameter).map(Some),
    })?;
    value.map_err(|cause| {
        Error::user("InvalidParameter", format!("The parameter '{}': {cause}", parameter.name))
    })
}

impl Procedure {
    /// The one that `key` names, with its `storedProcedureParameters`.
    pub fn from_settings(settings: &Properties, key: &str) -> Option<Self> {
        let given = settings.object("storedProcedureParameters");
        let parameter = |written: &str| {
            let name = parameter_name(&given, written, written);
            match given.value(written) {
                Some(bare) if !bare.is_object() => Parameter {
                    name,
                    kind: InterimType::String,
                    value: Some(to_text(bare).into_owned()),
                    is_output: false,
                },
                _ => Parameter::from_settings(&name, given.object(written).describe(&[parameter::SETTINGS])),
            }
        };
        let parameters = given.keys().into_iter().map(parameter).collect();
        let name = name_at(settings, key).or(settings.is_deferred(key).then(String::new))?;
        Some(Self { name, parameters })
    }

    /// Those that are not null.
    pub fn values(&self) -> Result<Vec<ColumnData<'static>>> {
        self.parameters.iter().filter_map(|parameter| bind(parameter).transpose()).collect()
    }

    /// The statement that calls it, with `first` before its own parameters.
    pub fn statement(&self, first: Option<String>) -> Result<String> {
        let places = encode::places(
            self.parameters.iter().map(bind).collect::<Result<Vec<_>>>()?.iter().map(Option::is_none),
        );
        let own = self
            .parameters
            .iter()
            .zip(places)
            .map(|(parameter, place)| format!("@{} = {place}", parameter.name));
        Ok(format!("EXEC {} {}", self.name, first.into_iter().chain(own).collect::<Vec<_>>().join(", ")))
    }

    /// Starts a `batch` that holds its `statement`. An error is for [`explain`](Self::explain).
    pub async fn start<'a>(&self, session: &'a mut Session, batch: &str) -> Result<Reply<'a>> {
        session.start(batch, &self.values()?).await
    }

    pub async fn run(&self, session: &mut Session, batch: &str) -> Result<()> {
        match async { drain(Ok(self.start(session, batch).await?)).await }.await {
            Ok(()) => Ok(()),
            Err(error) => Err(self.explain(session, error).await),
        }
    }

    /// For a misspelt parameter, SQL Server names only the one that it misses.
    pub async fn explain(&self, session: &mut Session, mut error: Error) -> Error {
        if is_among(&error, &WRONG_PARAMETERS)
            && let Ok(declared) = probe::parameters(session, &self.name).await
        {
            let known = || declared.iter().map(|parameter| parameter.name.as_str());
            for Parameter { name, .. } in
                self.parameters.iter().filter(|given| !known().any(|name| same_name(name, &given.name)))
            {
                error.message = format!(
                    "{} {} has no parameter '{name}'. {}",
                    error.message,
                    self.name,
                    alternatives(name, known())
                );
            }
        }
        error
    }
}

/// The SqlServerStoredProcedure activity.
pub(super) struct Activity {
    server: Server,
    procedure: Procedure,
}

impl Activity {
    pub fn from_settings(linked_service: &LinkedService, settings: &Properties) -> Self {
        let procedure = Procedure::from_settings(settings, "storedProcedureName");
        Self {
            server: Server::from_settings(linked_service),
            procedure: procedure.unwrap_or(Procedure { name: String::new(), parameters: Vec::new() }),
        }
    }
}

#[async_trait]
impl Command for Activity {
    async fn run(&self, context: &Context, _: &Invocation) -> Result<Answer> {
        let mut session = Session::open(&self.server, context).await?;
        self.procedure.run(&mut session, &self.procedure.statement(None)?).await?;
        session.release().await;
        Ok(Answer::Done(json!({})))
    }
}
