//! What is wrong with a script, and where.

use std::fmt;
use std::sync::Arc;

use datafusion::common::DataFusionError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file of the script, or the parameter whose value is meant.
    pub text: Arc<str>,
    pub line: usize,
    pub column: usize,
}

#[derive(Debug)]
pub struct Error {
    pub message: String,
    pub place: Option<Place>,
    pub step: Option<String>,
    /// Data Factory runs it, and Gristmill does not.
    pub is_unsupported: bool,
    /// The environment's own error, if it has failed.
    pub cause: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self { is_unsupported: true, ..message.into().into() }
    }

    pub fn caused_by(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        let message = cause.to_string();
        Self { cause: Some(Box::new(cause)), ..message.into() }
    }

    /// Unless a more exact place is known.
    pub(crate) fn at(mut self, place: &Place) -> Self {
        self.place.get_or_insert_with(|| place.clone());
        self
    }

    pub(crate) fn in_step(mut self, step: &str) -> Self {
        self.step.get_or_insert_with(|| step.to_owned());
        self
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self { message, place: None, step: None, is_unsupported: false, cause: None }
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        format!("The query engine cannot plan this: {}", error.strip_backtrace()).into()
    }
}

/// Without the place's text, which the caller shows as it shows files.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.place, &self.step) {
            (Some(Place { line, column, .. }), Some(step)) => {
                write!(f, "Line {line}, column {column}, in '{step}': ")?
            }
            (Some(Place { line, column, .. }), None) => write!(f, "Line {line}, column {column}: ")?,
            (None, Some(step)) => write!(f, "In '{step}': ")?,
            (None, None) => {}
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
