//! The rows that a case expects a dataset to have after its run.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use gristmill_expression::{member, to_text};
use serde_json::{Value, json};

use super::texts_of;
use crate::description::{Hint, Registry};
use crate::factory::Factory;
use crate::properties::Properties;
use crate::sources::SourceFile;

const MOST_SHOWN: usize = 5;

pub struct ExpectedRows {
    pub dataset: String,
    pub parameters: BTreeMap<String, String>,
    /// The dataset that reads the file with the rows, if they are in one.
    pub file_dataset: Option<String>,
    rows: Vec<Value>,
    is_ordered: bool,
}

impl ExpectedRows {
    /// One for each member of `datasets`. The definitions that read their files are added to `added`.
    pub(super) fn read_all(
        datasets: &Properties,
        factory: &Factory,
        folder: &Path,
        added: &mut Vec<SourceFile>,
    ) -> Vec<Self> {
        let mut all = Vec::new();
        for name in datasets.keys() {
            factory.dataset(name).map_err(|message| datasets.invalid(name, message)).ok();
            let mut expected = Self {
                dataset: name.to_owned(),
                parameters: BTreeMap::new(),
                file_dataset: None,
                rows: Vec::new(),
                is_ordered: false,
            };
            let (owner, key) = match datasets.value(name) {
                Some(Value::Object(_)) => {
                    let entry = datasets.object(name);
                    (expected.parameters, expected.is_ordered) =
                        (texts_of(&entry.object("parameters")), entry.is_on("ordered"));
                    (entry, "rows")
                }
                _ => (datasets.clone(), name),
            };
            match owner.value(key) {
                Some(Value::Array(rows)) if rows.iter().all(Value::is_object) => {
                    expected.rows.clone_from(rows)
                }
                Some(Value::String(path)) => {
                    let own = format!("The expected rows {}", all.len() + 1);
                    match definitions(factory.registry, &own, &folder.join(path)) {
                        Ok(files) => added.extend(files),
                        Err(message) => owner.invalid(key, message),
                    }
                    expected.file_dataset = Some(own);
                }
                _ => owner.invalid(key, "The rows must be a list of objects, or the path of a file."),
            }
            all.push(expected);
        }
        all
    }

    /// A sentence for each difference from the dataset's `actual` rows. `in_file` are those of its `file_dataset`.
    pub fn differences(&self, in_file: Option<&[Value]>, actual: &[Value]) -> Vec<String> {
        let (expected, name) = (in_file.unwrap_or(&self.rows), &self.dataset);
        let mut columns: Vec<&String> = Vec::new();
        for column in expected.iter().filter_map(Value::as_object).flat_map(|row| row.keys()) {
            columns.extend(Some(column).filter(|column| !columns.contains(column)));
        }
        let cell = |row: &'_ Value, column: &str| {
            row.as_object().and_then(|row| member(row, column)).map(|(_, value)| value.clone())
        };
        let shown = |row: &Value| match columns.is_empty() {
            true => row.clone(),
            false => columns
                .iter()
                .map(|column| (column.as_str(), cell(row, column).unwrap_or_default()))
                .collect(),
        };
        let key =
            |row: &Value| columns.iter().map(|column| spelling(&cell(row, column)?)).collect::<Vec<_>>();
        let mut found = Vec::new();
        if expected.len() != actual.len() {
            found.push(format!("{name}: expected {} row(s), found {}", expected.len(), actual.len()));
        }
        let mut surplus: HashMap<_, i64> = HashMap::new();
        for (rows, step) in [(expected, -1), (actual, 1)] {
            rows.iter().for_each(|row| *surplus.entry(key(row)).or_default() += step);
        }
        for (rows, step, verb) in [(expected, -1, "lacks"), (actual, 1, "should not have")] {
            let is_surplus = |row: &&Value| {
                surplus
                    .get_mut(&key(row))
                    .filter(|count| count.signum() == step)
                    .map(|count| *count -= step)
                    .is_some()
            };
            found.extend(
                rows.iter()
                    .filter(is_surplus)
                    .take(MOST_SHOWN)
                    .map(|row| format!("{name}: it {verb} the row {}", shown(row))),
            );
        }
        let misplaced =
            expected.iter().zip(actual).position(|(expected, actual)| key(expected) != key(actual));
        if let Some(index) = misplaced.filter(|_| self.is_ordered && found.is_empty()) {
            let (expected, actual) = (shown(&expected[index]), shown(&actual[index]));
            found.push(format!("{name}: expected {expected} as row {}, found {actual}", index + 1));
        }
        found
    }
}

/// A value as a file of text would have it, so that `1.50` is `"1.5"` and `true` is `"True"`. `None` is null.
fn spelling(value: &Value) -> Option<String> {
    let text = to_text(Some(value).filter(|value| !value.is_null())?);
    let is_fraction =
        text.matches('.').count() == 1 && text.bytes().all(|byte| b"-.0123456789".contains(&byte));
    Some(match text.to_lowercase() {
        flag if flag == "true" || flag == "false" => flag,
        _ if is_fraction => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        _ => text.into_owned(),
    })
}

/// A linked service and a dataset, both of this `name`, that read the file at `path`.
fn definitions(registry: &Registry, name: &str, path: &Path) -> Result<[SourceFile; 2], String> {
    let path = path.canonicalize().map_err(|cause| format!("Cannot read '{}': {cause}.", path.display()))?;
    let (kind, header) = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str()
    {
        "csv" => ("DelimitedText", json!(true)),
        "json" | "jsonl" => ("Json", Value::Null),
        "parquet" => ("Parquet", Value::Null),
        _ => return Err("The file of rows must be .csv, .json, .jsonl or .parquet.".to_owned()),
    };
    let store =
        json!({"type": registry.implied_by(Hint::LocalFiles), "typeProperties": {"host": path.parent()}});
    let settings = json!({"location": {"fileName": path.file_name().map(|name| name.to_string_lossy())}, "firstRowAsHeader": header});
    let dataset =
        json!({"type": kind, "linkedServiceName": {"referenceName": name}, "typeProperties": settings});
    Ok([("linkedService", store), ("dataset", dataset)]
        .map(|(folder, own)| SourceFile::new(format!("{folder}/{name}.json"), own.to_string())))
}
