//! Settles how each column's dates and numbers are spelt, where no culture is set.
//!
//! One value anywhere in the column, such as `27/09/2024`, decides for all of it, and a value that
//! contradicts it fails the copy. So the result does not depend on the order in which batches come. A
//! batch that needs evidence which has not come yet waits, while its caller looks ahead.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::cast::AsArray;
use arrow_schema::Field;
use gristmill_expression::time::{Culture, DateOrder};

use super::columns::Built;
use crate::column::Column;
use crate::convert::spelling::{Clue, Spelling, date_clue, number_clue};
use crate::field::ColumnError;
use crate::projection::folded;
use crate::types::{Cell, InterimType};

/// In a field's metadata, these tell a sink that converts text how to read it.
const CULTURE_KEY: &str = "gristmill.culture";
const DAY_FIRST_KEY: &str = "gristmill.day_first";
const DECIMAL_POINT_KEY: &str = "gristmill.decimal_point";

/// Clones share it.
#[derive(Clone, Debug, Default)]
pub(super) struct Evidence(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    columns: HashMap<String, Known>,
    /// The whole source has been seen.
    is_complete: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Known {
    spelling: Spelling,
    has_commas: bool,
    needed: Questions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Questions {
    pub date_order: bool,
    pub decimal_mark: bool,
}

/// Why a batch is looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Copy,
    /// Splits do not hear of each other, so each takes its date order from a survey of the whole source.
    CopyOneOfSeveralSplits,
    Survey,
}

impl Known {
    fn is_waiting(&self) -> bool {
        (self.needed.date_order && self.spelling.date_order.is_none())
            || (self.needed.decimal_mark && !self.spelling.has_decimal_point)
    }
}

impl Evidence {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_awaited(&self) -> bool {
        let state = self.state();
        !state.is_complete && state.columns.values().any(Known::is_waiting)
    }

    pub fn complete(&self) {
        self.state().is_complete = true;
    }

    /// Takes the evidence in one batch of a column. Gives all that is known, and whether the batch
    /// must wait for more.
    pub fn weigh(
        &self,
        name: &str,
        (field, array): &Built,
        asked: Questions,
        purpose: Purpose,
    ) -> Result<(Spelling, bool), ColumnError> {
        if asked == Questions::default() || !holds_text(InterimType::of(field)?) {
            return Ok(Default::default());
        }
        let column = Column::new(field, array)?;
        // Files may differ in these, and still fill one column.
        let key = folded(name);
        let before = self.state().columns.get(&key).map(|known| known.spelling).unwrap_or_default();
        let bytes = array.as_string_opt::<i32>().map(|texts| texts.value_data());
        let has = |marks: &[u8]| {
            bytes.is_none_or(|bytes| marks.iter().any(|&mark| memchr::memchr(mark, bytes).is_some()))
        };
        let texts = || {
            (0..array.len())
                .filter_map(|row| if let Cell::String(text) = column.cell(row) { Some(text) } else { None })
        };
        let has_commas = asked.decimal_mark && has(b",");
        let (mut date, mut number) = (None, None);
        if asked.date_order && before.date_order.is_none() && has(b"/.-") {
            date = strongest(texts().filter_map(date_clue));
        }
        if asked.decimal_mark && !before.has_decimal_point && (has_commas || has(b".")) {
            number = strongest(texts().filter_map(number_clue));
        }

        let mut state = self.state();
        let is_complete = state.is_complete;
        let known = state.columns.entry(key).or_default();
        if let Some(Clue::Shows(order)) = date
            && (purpose != Purpose::CopyOneOfSeveralSplits || is_complete)
        {
            known.spelling.date_order.get_or_insert(order);
        }
        known.spelling.has_decimal_point |= number == Some(Clue::Shows(()));
        let needed = Questions { date_order: date.is_some(), decimal_mark: number.is_some() };
        if purpose != Purpose::Survey {
            known.has_commas |= has_commas;
            known.needed.date_order |= needed.date_order;
            known.needed.decimal_mark |= needed.decimal_mark;
        }
        // Saying what does not matter would change the schema, at which a SQL sink starts afresh.
        let has_decimal_point = known.spelling.has_decimal_point && known.has_commas;
        let waits = !is_complete && Known { needed, ..*known }.is_waiting();
        Ok((Spelling { has_decimal_point, ..known.spelling }, waits))
    }
}

pub(super) fn holds_text(kind: InterimType) -> bool {
    matches!(kind, InterimType::String | InterimType::Mixed)
}

fn strongest<T>(clues: impl Iterator<Item = Clue<T>>) -> Option<Clue<T>> {
    let mut found = None;
    for clue in clues {
        if let Clue::Shows(_) = found.insert(clue) {
            break;
        }
    }
    found
}

/// Notes in `field` how its texts are to be read.
pub(super) fn record(field: &mut Field, culture: Option<&Culture>, spelling: Spelling) {
    let day_first =
        spelling.date_order.map(|order| if order == DateOrder::DayMonthYear { "true" } else { "false" });
    let notes = [
        (CULTURE_KEY, culture.map(Culture::name)),
        (DAY_FIRST_KEY, day_first),
        (DECIMAL_POINT_KEY, spelling.has_decimal_point.then_some("")),
    ];
    for (key, value) in notes {
        if let Some(value) = value {
            field.metadata_mut().insert(key.to_owned(), value.to_owned());
        }
    }
}

pub(super) fn recorded(field: &Field) -> (Option<&'static Culture>, Spelling) {
    let note = |key| field.metadata().get(key).map(String::as_str);
    let order =
        |day_first| if day_first == "true" { DateOrder::DayMonthYear } else { DateOrder::MonthDayYear };
    let spelling = Spelling {
        date_order: note(DAY_FIRST_KEY).map(order),
        has_decimal_point: note(DECIMAL_POINT_KEY).is_some(),
    };
    (note(CULTURE_KEY).and_then(Culture::named), spelling)
}
