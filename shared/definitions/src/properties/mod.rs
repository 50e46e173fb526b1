//! Reads JSON into typed settings as leniently as Data Factory does, and ignores nothing.
//!
//! Settings types read themselves through [`Properties`], for `validate` and for a run alike. A
//! getter never fails: it records a problem and returns `None`, so one pass finds them all. At the
//! end, [`Inspection::finish`] refuses every property that nobody asked for.
//!
//! An object that has been [described](Properties::describe) takes its defaults, its ranges, what is
//! required and what is ignored from that description. A debug build panics if it is asked for
//! anything else, so a description cannot fall behind its reader.
//!
//! During validation a value may be [deferred](crate::deferred). It reads as `None`, it counts as
//! present, and problems reported on it or below it are dropped.
//!
//! ```
//! use gristmill_definitions::{Document, Inspection};
//!
//! let json = serde_json::json!({"Recursive": "true", "retyr": 3});
//! let document = Document::new("example.json", json);
//! let inspection = Inspection::new();
//! let properties = inspection.open(&document);
//! assert_eq!(properties.flag("recursive"), Some(true));
//! assert_eq!(properties.integer("retry", 0..=9), None);
//! assert!(inspection.finish()[0].message.ends_with("Did you mean 'retry'?"));
//! ```

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use gristmill_expression::time::TimeSpan;
use gristmill_expression::{same_name, suggest, to_text};
use serde_json::Value;

use crate::description::{Kind, Setting, Settings, is_among};
use crate::document::{Document, child_path, is_deferred, member};
use crate::problem::{Problem, Severity, alternatives};

/// One pass over any number of documents. Not `Send`: finish it before the next `await`.
#[derive(Default)]
pub struct Inspection {
    problems: RefCell<Vec<Problem>>,
    opened: RefCell<BTreeMap<(String, String), Opened>>,
}

#[derive(Default)]
struct Opened {
    present: BTreeSet<String>,
    asked: BTreeSet<String>,
    accepts_all: bool,
    described: Vec<&'static [Setting]>,
}

impl Opened {
    fn settings(&self) -> impl Iterator<Item = &'static Setting> {
        self.described.iter().copied().flatten()
    }

    fn undescribed(&self) -> Option<&String> {
        let is_described = |key: &str| self.settings().any(|setting| same_name(setting.name, key));
        self.asked.iter().find(|key| !self.described.is_empty() && !key.is_empty() && !is_described(key))
    }
}

impl Inspection {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open<'a>(&'a self, document: &'a Document) -> Properties<'a> {
        Properties::open(self, &document.file, document.path.clone(), &document.value)
    }

    pub fn report(&self, problem: Problem) {
        let mut problems = self.problems.borrow_mut();
        // A second complaint about one value is a consequence of the first.
        let repeated = problems.iter().any(|earlier| {
            (&earlier.file, &earlier.path) == (&problem.file, &problem.path)
                && (earlier.stops_a_run() || earlier.message == problem.message)
        });
        if !repeated {
            problems.push(problem);
        }
    }

    /// Everything reported, and then every property that was never asked for.
    pub fn finish(self) -> Vec<Problem> {
        for ((file, path), object) in self.opened.take() {
            debug_assert_eq!(object.undescribed(), None, "{path} is read but not described");
            let asked = |key: &str| object.asked.iter().any(|name| same_name(name, key));
            let unread = object.present.iter().filter(|key| !asked(key));
            for key in unread.filter(|_| !object.accepts_all) {
                let absent =
                    object.asked.iter().filter(|name| !name.is_empty() && !object.present.contains(*name));
                let (severity, message) = match suggest(key, absent.map(String::as_str)) {
                    Some(meant) => (
                        Severity::Invalid,
                        format!("'{key}' is not a property here. Did you mean '{meant}'?"),
                    ),
                    None => (
                        Severity::Unsupported,
                        format!(
                            "Gristmill does not support '{key}' here, and ignoring it could change the result. Remove it."
                        ),
                    ),
                };
                self.report(Problem { file: file.clone(), path: child_path(&path, key), message, severity });
            }
        }
        self.problems.into_inner()
    }
}

/// A JSON object being read. An absent object reads as an empty one.
#[derive(Clone)]
pub struct Properties<'a> {
    inspection: &'a Inspection,
    file: &'a str,
    path: String,
    value: &'a Value,
}

impl<'a> Properties<'a> {
    fn open(inspection: &'a Inspection, file: &'a str, path: String, value: &'a Value) -> Self {
        let this = Self { inspection, file, path, value };
        match value {
            Value::Object(members) if !is_deferred(value) => this.with_opened(|opened| {
                let set = members.iter().filter(|(_, value)| !says_nothing(value));
                opened.present.extend(set.map(|(key, _)| key.clone()));
            }),
            Value::Object(_) | Value::Null => {}
            _ => this.invalid("", "This must be an object: { ... }."),
        }
        this
    }

    fn with_opened<T>(&self, change: impl FnOnce(&mut Opened) -> T) -> T {
        let place = (self.file.to_owned(), self.path.clone());
        change(self.inspection.opened.borrow_mut().entry(place).or_default())
    }

    /// Adds to what this object is known to hold. Its activity, its store and its format may each add theirs.
    pub fn describe(&self, settings: Settings) -> &Self {
        for &group in settings {
            let is_new = self.with_opened(|opened| {
                let is_new = !opened.described.iter().any(|known| std::ptr::eq(*known, group));
                opened.described.extend(is_new.then_some(group));
                is_new
            });
            for setting in group.iter().filter(|_| is_new) {
                let (name, given) = (setting.name, member(self.value, setting.name).map(|(_, value)| value));
                if setting.is_ignored {
                    self.accept(&[name]);
                    let is_set = given.is_some_and(|value| !says_nothing(value));
                    if let Some(severity) = setting.report.filter(|_| is_set) {
                        // Whatever value a run gives it, it is not read.
                        let (file, path) = (self.file.to_owned(), self.path_of(name));
                        let message = format!("'{name}' is not applied. {}", setting.help);
                        self.inspection.report(Problem { file, path, message, severity });
                    }
                } else if setting.is_required && given.is_none_or(|value| value.is_null() || value == "") {
                    self.invalid(name, format!("'{name}' is required. Give it a value."));
                }
            }
        }
        self
    }

    fn setting(&self, key: &str) -> Option<&'static Setting> {
        self.with_opened(|opened| opened.settings().find(|setting| same_name(setting.name, key)))
    }

    fn default(&self, key: &str) -> Option<&'static str> {
        self.setting(key)?.default
    }

    /// Opens the object at `key`, or one of the list there, with what its description says of it.
    fn open_member(&self, key: &str, path: String, value: &'a Value) -> Self {
        let member = Self::open(self.inspection, self.file, path, value);
        let described: Vec<Settings> = self.with_opened(|opened| {
            opened
                .settings()
                .filter(|setting| same_name(setting.name, key))
                .filter_map(|setting| setting.kind.members())
                .collect()
        });
        for settings in described {
            if value.is_null() {
                // What an absent object would require is not missed.
                member.with_opened(|opened| opened.described.extend(settings));
            } else {
                member.describe(settings);
            }
        }
        member
    }

    /// Marks properties as understood without reading them: those that cannot change a result.
    pub fn accept(&self, keys: &[&str]) {
        self.with_opened(|opened| opened.asked.extend(keys.iter().map(|key| (*key).to_owned())));
    }

    /// Accepts these described settings, such as those of a way to sign in that was chosen earlier.
    pub fn accept_group(&self, group: &[Setting]) {
        group.iter().for_each(|setting| self.accept(&[setting.name]));
    }

    /// Accepts those of `all` that are not among `own`: the settings of a store that an override has replaced.
    pub fn accept_others(&self, all: Settings, own: Settings) {
        self.describe(all);
        for setting in Setting::all(all) {
            match (Setting::find(own, setting.name).map(|own| own.kind), setting.kind) {
                (None, _) => self.accept(&[setting.name]),
                (Some(Kind::Object(own)), Kind::Object(members)) if self.has(setting.name) => {
                    self.object(setting.name).accept_others(members, own);
                }
                _ => {}
            }
        }
    }

    /// Marks every property of this object as understood, as after refusing the whole object.
    pub fn accept_all(&self) {
        self.with_opened(|opened| opened.accepts_all = true);
    }

    fn raw(&self, key: &str) -> Option<&'a Value> {
        self.accept(&[key]);
        member(self.value, key).map(|(_, value)| value).filter(|value| !value.is_null())
    }

    /// Whether the property is there and not null, even if its value is deferred.
    pub fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    /// Whether only a run will know the property, or this whole object.
    pub fn is_deferred(&self, key: &str) -> bool {
        is_deferred(self.value) || member(self.value, key).is_some_and(|(_, value)| is_deferred(value))
    }

    /// Whether this object itself is absent or null.
    pub fn is_absent(&self) -> bool {
        self.value.is_null()
    }

    /// The property as it stands, for those that come in several forms.
    pub fn value(&self, key: &str) -> Option<&'a Value> {
        self.raw(key).filter(|value| !is_deferred(value))
    }

    /// This object's own keys, for maps whose keys are the user's.
    pub fn keys(&self) -> Vec<&'a str> {
        let members = self.value.as_object().filter(|_| !is_deferred(self.value));
        members.into_iter().flatten().map(|(key, _)| key.as_str()).collect()
    }

    /// Text, which may be empty. Numbers and booleans count as their spelling.
    pub fn text(&self, key: &str) -> Option<String> {
        self.given_text(key).or_else(|| self.default(key).map(str::to_owned))
    }

    fn given_text(&self, key: &str) -> Option<String> {
        match self.value(key)? {
            Value::String(text) => Some(text.clone()),
            scalar @ (Value::Number(_) | Value::Bool(_)) => Some(scalar.to_string()),
            _ => self.refuse(key, format!("'{key}' must be text, not an object or a list.")),
        }
    }

    /// Text, where the editor's empty string means "not set".
    pub fn nonempty_text(&self, key: &str) -> Option<String> {
        self.given_text(key).filter(|text| !text.is_empty()).or_else(|| self.default(key).map(str::to_owned))
    }

    /// Like [`nonempty_text`](Self::nonempty_text), and a problem when it is not set.
    pub fn required_text(&self, key: &str) -> Option<String> {
        self.nonempty_text(key).or_else(|| self.refuse(key, format!("'{key}' is required. Give it a value.")))
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.choice(key, &[("true", true), ("false", false)])
    }

    /// What an expression must give as true or false. An error does not quote it, since it may be a secret.
    pub fn condition(&self, key: &str) -> bool {
        let found = self.value(key).and_then(|value| to_text(value).trim().to_lowercase().parse().ok());
        let refusal = || {
            self.refuse(
                key,
                format!("'{key}' must give true or false. Compare with a function such as equals()."),
            )
        };
        found.or_else(refusal).unwrap_or(false)
    }

    /// A flag that is true, or that is not set and true by default.
    pub fn is_on(&self, key: &str) -> bool {
        self.flag(key) == Some(true)
    }

    /// A described integer, within its described range.
    pub fn number<T: TryFrom<i64>>(&self, key: &str) -> Option<T> {
        let setting = self.setting(key);
        debug_assert!(
            setting.is_some_and(|setting| matches!(setting.kind, Kind::Integer(..))),
            "'{key}' is no described integer"
        );
        let Setting { kind: Kind::Integer(least, most), default, zero_is_unset, .. } = *setting? else {
            return None;
        };
        let given = self.integer(key, least..=most).filter(|&number| number != 0 || !zero_is_unset);
        given.or_else(|| default?.parse().ok())?.try_into().ok()
    }

    /// An integer that has no description.
    pub fn integer(&self, key: &str, range: RangeInclusive<i64>) -> Option<i64> {
        let text = self.nonempty_text(key)?;
        let digits = text.trim();
        let number =
            digits.strip_suffix(".0").unwrap_or(digits).parse().ok().filter(|number| range.contains(number));
        number.or_else(|| {
            let bounds = match range.into_inner() {
                (least, i64::MAX) => format!("of at least {least}"),
                (least, most) => format!("from {least} to {most}"),
            };
            self.refuse(key, format!("'{key}' must be a whole number {bounds}, not '{text}'."))
        })
    }

    /// A `[d.]hh:mm:ss` timespan that is not negative.
    pub fn timespan(&self, key: &str) -> Option<Duration> {
        let parse = |text: &str| {
            let ticks = u64::try_from(TimeSpan::parse(text.trim()).ok()?.0).ok()?;
            Some(Duration::from_nanos(ticks).saturating_mul(100))
        };
        let text = self.nonempty_text(key)?;
        let given = parse(&text).or_else(|| {
            let form = "a timespan such as 00:20:00 or 7.00:00:00";
            self.refuse(key, format!("'{key}' must be {form}, not '{text}'."))
        });
        let zero_is_unset = self.setting(key).is_some_and(|setting| setting.zero_is_unset);
        given.filter(|span| !(span.is_zero() && zero_is_unset)).or_else(|| parse(self.default(key)?))
    }

    /// One of a fixed set of names, in any letter case.
    pub fn choice<T: Clone>(&self, key: &str, choices: &[(&str, T)]) -> Option<T> {
        if let Some(Kind::Choice(names)) = self.setting(key).map(|setting| setting.kind) {
            debug_assert!(
                choices.iter().all(|(name, _)| is_among(names, name)),
                "'{key}' has choices that are not described"
            );
        }
        let text = self.nonempty_text(key)?;
        let chosen = choices.iter().find(|(name, _)| same_name(name, text.trim()));
        chosen.map(|(_, value)| value.clone()).or_else(|| {
            let hint = alternatives(&text, choices.iter().map(|(name, _)| *name));
            self.refuse(key, format!("'{text}' is not a value of '{key}'. {hint}"))
        })
    }

    pub fn object(&self, key: &str) -> Properties<'a> {
        let value = match self.raw(key) {
            _ if is_deferred(self.value) => self.value,
            Some(value) if value != "" => value,
            _ => &Value::Null,
        };
        self.open_member(key, self.path_of(key), value)
    }

    /// A list of objects; empty when the property is absent or deferred.
    pub fn objects(&self, key: &str) -> Vec<Properties<'a>> {
        let path = self.path_of(key);
        let open = |(index, item)| self.open_member(key, format!("{path}[{index}]"), item);
        self.items(key).iter().enumerate().map(open).collect()
    }

    /// A list of texts, less any that are deferred.
    pub fn texts(&self, key: &str) -> Vec<String> {
        let known = self.items(key).iter().filter(|item| !is_deferred(item));
        let text = |item: &Value| match item {
            Value::String(text) => Some(text.clone()),
            _ => self.refuse(key, format!("Every item of '{key}' must be text.")),
        };
        known.filter_map(text).collect()
    }

    fn items(&self, key: &str) -> &'a [Value] {
        match self.value(key) {
            Some(Value::Array(items)) => items,
            Some(_) => {
                self.invalid(key, format!("'{key}' must be a list: [ ... ]."));
                &[]
            }
            None => &[],
        }
    }

    /// A copy of the property, or of this object when `key` is empty, that keeps its place to be
    /// read later. Null when absent.
    pub fn detach(&self, key: &str) -> Document {
        let value = if key.is_empty() { Some(self.value) } else { self.raw(key) };
        Document {
            file: self.file.to_owned(),
            path: self.path_of(key),
            value: value.cloned().unwrap_or_default(),
        }
    }

    /// The JSON path of a property, or of this object when `key` is empty.
    pub fn path_of(&self, key: &str) -> String {
        match member(self.value, key) {
            _ if key.is_empty() => self.path.clone(),
            Some((as_written, _)) => child_path(&self.path, as_written),
            None => child_path(&self.path, key),
        }
    }

    /// Reports a problem at a property, or at this object when `key` is empty.
    pub fn report(&self, key: &str, severity: Severity, message: impl Into<String>) {
        self.accept(&[key]);
        if !self.is_deferred(key) {
            self.inspection.report(Problem {
                file: self.file.to_owned(),
                path: self.path_of(key),
                message: message.into(),
                severity,
            });
        }
    }

    pub fn invalid(&self, key: &str, message: impl Into<String>) {
        self.report(key, Severity::Invalid, message);
    }

    pub fn unsupported(&self, key: &str, message: impl Into<String>) {
        self.report(key, Severity::Unsupported, message);
    }

    pub fn note(&self, key: &str, message: impl Into<String>) {
        self.report(key, Severity::Note, message);
    }

    fn refuse<T>(&self, key: &str, message: String) -> Option<T> {
        self.invalid(key, message);
        None
    }
}

/// The editor leaves cleared properties behind as null or empty.
fn says_nothing(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

#[cfg(test)]
mod tests;
