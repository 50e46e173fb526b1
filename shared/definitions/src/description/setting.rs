//! One setting: its name, its type, its default and a line of help.

use gristmill_expression::same_name;
use serde_json::Value;

use crate::layout::Folder;
use crate::problem::Severity;

/// Groups, so that kinds can share some. Where two have one name, the first counts.
pub type Settings = &'static [&'static [Setting]];

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub name: &'static str,
    pub kind: Kind,
    pub help: &'static str,
    /// As a definition would spell it, without quotes.
    pub default: Option<&'static str>,
    /// What the overrides skeleton shows. A setting without one is left out of it.
    pub example: Option<&'static str>,
    pub is_required: bool,
    /// No code reads it.
    pub is_ignored: bool,
    /// For one that is not read: how its help is reported if a definition has it.
    pub report: Option<Severity>,
    /// Data Factory's editor writes 0 for a number or a timespan that is not set.
    pub zero_is_unset: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Text,
    /// Text, a SecureString, or a reference to a vault, a variable or a file. It is never shown.
    Secret,
    /// A URL. Its user and its query may be secret.
    Url,
    Flag,
    /// From the first to the second.
    Integer(i64, i64),
    Timespan,
    Choice(&'static [&'static str]),
    Object(Settings),
    List(&'static Kind),
    /// An object whose keys are the user's.
    Map(&'static Kind),
    /// `{"referenceName", "parameters"}`.
    Reference(Folder),
    /// A container's body.
    Activities,
    /// These settings, and those that the dataset's store and format have as a source.
    Source(Settings),
    /// These settings, and those that the dataset's store and format have as a sink.
    Sink(Settings),
    /// It comes in several forms.
    Any,
}

impl Kind {
    /// From 0 to the greatest of Data Factory's integers.
    pub const COUNT: Self = Self::Integer(0, i32::MAX as i64);

    /// Those of an object, or of each object in a list.
    pub fn members(self) -> Option<Settings> {
        match self {
            Self::Object(settings) | Self::Source(settings) | Self::Sink(settings) => Some(settings),
            Self::List(item) => item.members(),
            _ => None,
        }
    }

    /// The texts in `value` that stand where a secret is described.
    pub fn secrets_in(self, value: &Value) -> Vec<&Value> {
        match (self, value) {
            (Self::Secret, Value::String(text)) if !text.is_empty() => vec![value],
            (Self::List(item), Value::Array(items)) => {
                items.iter().flat_map(|value| item.secrets_in(value)).collect()
            }
            (Self::Map(item), Value::Object(members)) => {
                members.values().flat_map(|value| item.secrets_in(value)).collect()
            }
            (_, Value::Object(members)) => {
                let described = members
                    .iter()
                    .filter_map(|(key, value)| Some((Setting::find(self.members()?, key)?, value)));
                described.flat_map(|(setting, value)| setting.kind.secrets_in(value)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Setting {
    pub const fn new(name: &'static str, kind: Kind, help: &'static str) -> Self {
        Self {
            name,
            kind,
            help,
            default: None,
            example: None,
            is_required: false,
            is_ignored: false,
            report: None,
            zero_is_unset: false,
        }
    }

    pub const fn text(name: &'static str, help: &'static str) -> Self {
        Self::new(name, Kind::Text, help)
    }

    pub const fn secret(name: &'static str, help: &'static str) -> Self {
        Self::new(name, Kind::Secret, help)
    }

    pub const fn flag(name: &'static str, default: bool, help: &'static str) -> Self {
        Self::new(name, Kind::Flag, help).default(if default { "true" } else { "false" })
    }

    pub const fn object(name: &'static str, help: &'static str, members: Settings) -> Self {
        Self::new(name, Kind::Object(members), help)
    }

    pub const fn default(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub const fn example(self, example: &'static str) -> Self {
        Self { example: Some(example), ..self }
    }

    pub const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// Its help says why it has no effect.
    pub const fn ignored(self) -> Self {
        Self { is_ignored: true, ..self }
    }

    /// It has no effect here, which its user should know.
    pub const fn noted(self) -> Self {
        Self { report: Some(Severity::Note), ..self.ignored() }
    }

    /// Data Factory has it, and it would change the result. Its help says what to do instead.
    pub const fn refused(self) -> Self {
        Self { report: Some(Severity::Unsupported), ..self.ignored() }
    }

    /// It is a way to sign in that Gristmill lacks.
    pub const fn needs_override(self) -> Self {
        Self { report: Some(Severity::NeedsOverride), ..self.ignored() }
    }

    pub const fn zero_is_unset(self) -> Self {
        Self { zero_is_unset: true, ..self }
    }

    pub fn all(settings: Settings) -> impl Iterator<Item = &'static Self> {
        settings.iter().copied().flatten()
    }

    pub fn find(settings: Settings, name: &str) -> Option<&'static Self> {
        Self::all(settings).find(|setting| same_name(setting.name, name))
    }
}

#[test]
fn a_secret_is_found_by_its_description_under_any_name() {
    const LOGIN: Kind = Kind::Object(&[&[Setting::text("user", ""), Setting::secret("phrase", "")]]);
    const SETTINGS: Settings = &[&[Setting::new("logins", Kind::List(&LOGIN), "")]];
    let value = serde_json::json!({"Logins": [{"user": "a", "PHRASE": "b"}], "phrase": "c"});
    assert_eq!(Kind::Object(SETTINGS).secrets_in(&value), ["b"]);
}
