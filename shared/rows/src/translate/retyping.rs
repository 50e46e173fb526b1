//! Converts the columns of one batch, and takes out the rows that cannot be converted.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray};

use super::columns::Built;
use super::{MappingError, Typing};
use crate::batch::{RejectedRow, RowError, Rows, assemble};
use crate::column::Column;
use crate::convert::{Remarks, Rules, Scratch, TRUNCATION_REMEDY, usual};
use crate::field::ColumnError;
use crate::storage::Storage;
use crate::types::{Cell, InterimType, Nanoseconds};
use crate::values::Values;

const FAILURE: &str = "TypeConversionFailure";

/// What people and programs write where there is no value.
const NULLS: [&str; 7] = ["null", "none", "na", "n/a", "#n/a", "\\N", "-"];

pub(crate) struct Retyping<'a> {
    rows: &'a Rows,
    /// For each row that has one, its first failure: the column and the message.
    failures: BTreeMap<usize, (String, String)>,
}

impl<'a> Retyping<'a> {
    pub fn new(rows: &'a Rows) -> Self {
        Self { rows, failures: BTreeMap::new() }
    }

    /// Only a row's first failure counts.
    pub fn fail(&mut self, row: usize, label: &str, message: String) {
        self.failures.entry(row).or_insert((label.to_owned(), message));
    }

    /// A column that has the type already keeps its storage.
    pub(super) fn convert(
        &mut self,
        (field, array): Built,
        label: &str,
        typing: &Typing,
    ) -> Result<Built, MappingError> {
        let own = InterimType::of(&field)?;
        let fits = |to: &InterimType| {
            own == *to || matches!((own, to), (InterimType::Decimal(_), InterimType::Decimal(None)))
        };
        match typing.kind.filter(|to| !fits(to)) {
            Some(to) => self.convert_cells((field, array), label, to, &typing.rules),
            None => Ok((field, array)),
        }
    }

    pub(super) fn convert_cells(
        &mut self,
        (field, array): Built,
        label: &str,
        to: InterimType,
        rules: &Rules,
    ) -> Result<Built, MappingError> {
        let column = Column::new(&field, &array)?;
        let mut values = Values::new(to, array.len());
        let (mut scratch, mut remarks) = (Scratch::default(), Remarks::default());
        let texts = array
            .as_string_opt::<i32>()
            .filter(|_| column.kind() == InterimType::String && rules.reads_usually(to));
        while values.len() < array.len() {
            if let Some(texts) = texts {
                let rest =
                    (values.len()..texts.len()).map(|row| texts.is_valid(row).then(|| texts.value(row)));
                usual::extend(&mut values, rest);
            }
            let row = values.len();
            if row == array.len() {
                break;
            }
            let digits;
            let cell = match column.cell(row) {
                // A number too wide for a cell is converted as text, with the culture's decimal mark.
                Cell::Json(wide)
                    if column.kind() != InterimType::Json && column.kind() != InterimType::Mixed =>
                {
                    let culture =
                        if to == InterimType::String { rules.writing_culture() } else { rules.culture() };
                    digits = wide.replace('.', culture.decimal_separator().encode_utf8(&mut [0; 4]));
                    Cell::String(&digits)
                }
                cell => cell,
            };
            let refusal = match rules.convert(cell, to, &mut scratch, &mut remarks) {
                Ok(converted) => {
                    values.push(converted)?;
                    continue;
                }
                Err(refusal) => refusal,
            };
            let shown: String = cell.text().chars().take(100).collect();
            let is_null = NULLS.iter().any(|null| null.eq_ignore_ascii_case(shown.trim()));
            let hint =
                if is_null { " If it stands for no value, make it the text's 'nullValue'." } else { "" };
            let message = format!("'{shown}' cannot be converted to {}: {refusal}.{hint}", to.name());
            if remarks.needs_culture {
                let place = self.rows.origin.place(row, Some(label));
                return Err(MappingError::NeedsCulture(Box::new(RowError {
                    code: FAILURE.to_owned(),
                    message,
                    place,
                })));
            }
            self.fail(row, label, message);
            values.push_nulls(1);
        }
        Ok((to.field(field.name()), values.finish()))
    }

    /// Gives a column of times a `storage` that may have fewer decimals.
    pub(super) fn store(
        &mut self,
        (field, array): Built,
        label: &str,
        storage: &Storage,
        rules: &Rules,
    ) -> Result<Built, ColumnError> {
        let (column, resolution) = (Column::new(&field, &array)?, storage.resolution());
        for row in (0..array.len()).filter(|_| !rules.allow_truncation) {
            let cell = column.cell(row);
            if Nanoseconds::of(cell).is_some_and(|time| !time.fits(resolution)) {
                let (shown, decimals) = (cell.text(), 9 - resolution.ilog10());
                let message = format!(
                    "'{shown}' has more than {decimals} decimals, which would be lost. {TRUNCATION_REMEDY}."
                );
                self.fail(row, label, message);
            }
        }
        let stored = storage.build(column.kind(), (0..array.len()).map(|row| column.cell(row)))?;
        Ok((storage.field(column.kind(), field.name()), stored))
    }

    /// The rows of `columns` that had no failure. The others are added to `rejected`.
    pub fn finish(self, columns: Vec<Built>, rejected: &mut Vec<RejectedRow>) -> Result<Rows, ColumnError> {
        let Self { rows, failures } = self;
        let (mut batch, mut origin) = (assemble(columns, rows.len())?, rows.origin.clone());
        if !failures.is_empty() {
            let kept: BooleanArray = (0..rows.len()).map(|row| Some(!failures.contains_key(&row))).collect();
            batch = arrow_select::filter::filter_record_batch(&batch, &kept)?;
            let mut kept = kept.values().iter();
            origin.positions.retain(|_| kept.next() == Some(true));
            rejected.extend(
                failures
                    .into_iter()
                    .map(|(row, (column, message))| rows.reject(row, Some(&column), FAILURE, message)),
            );
        }
        Ok(Rows { layout: rows.layout, batch, origin })
    }
}
