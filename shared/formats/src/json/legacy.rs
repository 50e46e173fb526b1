//! A legacy `JsonFormat` that picks its own columns from each record.

use std::ops::ControlFlow;

use gristmill_connector_api::{Error, Gives, Piece, Result};
use gristmill_definitions::description::{Kind, Setting};
use gristmill_rows::{Layout, RowShape, Translator};

use crate::format::FormatReader;
use crate::{Emit, Input, ReadRequest};

pub(super) const SETTINGS: &[Setting] = &[
    Setting::text("jsonNodeReference", "The path of an array in each record, whose elements become rows."),
    Setting::new(
        "jsonPathDefinition",
        Kind::Map(&Kind::Text),
        "Each column's path: from the record if it starts with $, and else from the array's element.",
    ),
];

pub(super) struct Reader {
    pub documents: super::Reader,
    pub columns: Translator,
}

impl FormatReader for Reader {
    fn gives(&self) -> Gives {
        Gives::Rows(RowShape { layout: Layout::Columns, fixed_schema: false, named_columns: true })
    }

    fn read(&self, input: Input, request: &ReadRequest, emit: Emit) -> Result<()> {
        let (collection, mut has_node, mut complaint) = (self.columns.divisible_collection(), false, None);
        let request = ReadRequest { collection: collection.as_deref(), flattener: None, ..*request };
        self.documents.read(input, &request, &mut |piece| {
            let Piece::Rows(rows) = piece else { return emit(piece) };
            if !has_node && !rows.is_empty() {
                complaint = self.columns.lack_of_collection(&rows);
                has_node = complaint.is_none();
            }
            let mut emitted = Ok(());
            self.columns.flatten(&rows, "", &mut |mapped| {
                emitted = Piece::all_of(mapped, request.meter).into_iter().try_for_each(&mut *emit);
                if emitted.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            emitted
        })?;
        let failure = |message: String| {
            let message = message.replacen("collectionReference", "jsonNodeReference", 1);
            Error::user("UserErrorInvalidColumnMappingColumnNotFound", message)
        };
        complaint.map(failure).map_or(Ok(()), Err)
    }
}
