//! Builds one column from single values.

use std::sync::Arc;

use arrow_array::{ArrayRef, UnionArray};
use arrow_schema::Field;

use crate::column::Column;
use crate::contents::Contents;
use crate::field::{ColumnError, MEMBER_FIELDS, MEMBERS};
use crate::types::{Cell, InterimType};
use crate::values::Values;

pub struct ColumnBuilder {
    state: State,
    /// What an inferring or `Mixed` builder has been given.
    contents: Option<Contents>,
}

enum State {
    One(Values),
    Mixed(Union),
}

struct Union {
    type_ids: Vec<i8>,
    offsets: Vec<i32>,
    members: Vec<Values>,
}

impl ColumnBuilder {
    /// Takes nulls and values of `kind`, and refuses others. Nothing is converted, except that a
    /// decimal is rescaled where that loses no digit.
    pub fn new(kind: InterimType) -> Self {
        match kind {
            InterimType::Mixed => Self { state: State::Mixed(Union::new()), contents: Some(Contents::EMPTY) },
            _ => Self { state: State::One(Values::new(kind, 0)), contents: None },
        }
    }

    /// Takes any value. Its type is `Null`, then that of the first value, then `Mixed` if need be.
    pub fn inferring() -> Self {
        Self { contents: Some(Contents::EMPTY), ..Self::new(InterimType::Null) }
    }

    #[inline]
    pub fn push(&mut self, cell: Cell) -> Result<(), ColumnError> {
        if let Some(contents) = &mut self.contents {
            contents.note(cell);
            if let State::One(values) = &mut self.state
                && ![values.kind(), InterimType::Null].contains(&cell.kind())
            {
                self.state = widen(values, cell.kind())?;
            }
        }
        match &mut self.state {
            State::One(values) => values.push(cell),
            State::Mixed(union) => union.push(cell),
        }
    }

    /// The same, for the innermost loop of a reader. A call would take the cell through memory.
    #[inline(always)]
    pub fn push_inlined(&mut self, cell: &Cell) -> Result<(), ColumnError> {
        match (&mut self.state, &self.contents) {
            (State::One(values), None) => values.push(*cell),
            _ => self.push(*cell),
        }
    }

    pub fn push_nulls(&mut self, count: usize) {
        match &mut self.state {
            State::One(values) => values.push_nulls(count),
            State::Mixed(union) => union.push_nulls(count),
        }
    }

    pub fn len(&self) -> usize {
        match &self.state {
            State::One(values) => values.len(),
            State::Mixed(union) => union.type_ids.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn finish(self, name: impl Into<String>) -> (Field, ArrayRef) {
        let (kind, array) = match self.state {
            State::One(values) => (values.kind(), values.finish()),
            State::Mixed(union) => (InterimType::Mixed, union.finish()),
        };
        let mut field = kind.field(name);
        if let Some(contents) = self.contents {
            contents.record(kind, &mut field);
        }
        (field, array)
    }
}

/// The values so far, in a state that also takes `kind`.
#[cold]
fn widen(values: &mut Values, kind: InterimType) -> Result<State, ColumnError> {
    if values.kind() == InterimType::Null {
        let mut typed = Values::new(kind, 0);
        typed.push_nulls(values.len());
        return Ok(State::One(typed));
    }
    let field = values.kind().field("");
    let array = std::mem::replace(values, Values::new(InterimType::Null, 0)).finish();
    let column = Column::new(&field, &array)?;
    let mut union = Union::new();
    (0..array.len()).try_for_each(|row| union.push(column.cell(row)))?;
    Ok(State::Mixed(union))
}

impl Union {
    fn new() -> Self {
        let members = MEMBERS.iter().map(|&kind| Values::new(kind, 0)).collect();
        Self { type_ids: Vec::new(), offsets: Vec::new(), members }
    }

    fn push(&mut self, cell: Cell) -> Result<(), ColumnError> {
        let id = cell.member();
        let offset = self.members[id].len() as i32;
        self.members[id].push(cell)?;
        self.type_ids.push(id as i8);
        self.offsets.push(offset);
        Ok(())
    }

    fn push_nulls(&mut self, count: usize) {
        let id = Cell::Null.member();
        let first = self.members[id].len();
        self.members[id].push_nulls(count);
        self.type_ids.extend(std::iter::repeat_n(id as i8, count));
        self.offsets.extend((first..first + count).map(|offset| offset as i32));
    }

    #[expect(clippy::expect_used, reason = "every id and offset was taken from the member it points into")]
    fn finish(self) -> ArrayRef {
        let members = self.members.into_iter().map(Values::finish).collect();
        let offsets = Some(self.offsets.into());
        let array = UnionArray::try_new(MEMBER_FIELDS.clone(), self.type_ids.into(), offsets, members);
        Arc::new(array.expect("a consistent union"))
    }
}
