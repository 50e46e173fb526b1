//! Gathers the columns of all batches, for a table that is to be made, and for a schemaless source.
//!
//! A batch has null where a row lacks one of its columns, and a table gives its default for a column
//! that the batch lacks. Left so, a row's value would depend on its neighbours.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;
use gristmill_connector_api::{Error, Meter, Piece, Pieces, Result, Scratch, SpillList, produce};
use gristmill_rows::{
    BatchDecoder, BatchEncoder, ColumnBuilder, ColumnError, InterimType, Layout, MOST_COLUMNS, Origin, Rows,
    SchemaUnion, Unit, assemble,
};

use crate::source::send;

/// Holds the rows on disk until the last has come. Each batch keeps its own types, since the sink
/// converts them to the table's. If it `widens` them, each gets every column.
///
/// With a meter for `warnings`, an empty batch comes first, whose types hold the values of all.
pub(super) fn with_all_columns(mut pieces: Pieces, warnings: Option<Arc<Meter>>, widens: bool) -> Pieces {
    produce(|output| async move {
        let (mut held, mut union) = (HeldRows::default(), SchemaUnion::new());
        while let Some(piece) = pieces.try_next().await? {
            if let Piece::Rows(rows) = piece {
                held.push(&rows)?;
                union.add(rows.batch.schema_ref())?;
            }
        }
        if let Some(meter) = warnings {
            union.finish().1.into_iter().for_each(|warning| meter.warn(warning));
            let origin = Origin { name: String::new(), unit: Unit::Row, positions: Vec::new() };
            let batch = union.conform(&assemble([], 0)?)?;
            send(&output, Piece::Rows(Rows { layout: Layout::Columns, batch, origin })).await?;
        }
        let mut decoder = BatchDecoder::default();
        for places in held.batches.iter() {
            let rows = held.read(places?, &mut decoder)?;
            send(&output, Piece::Rows(if widens { held.widen(rows)? } else { rows })).await?;
        }
        Ok(())
    })
}

#[derive(Default)]
struct HeldRows {
    scratch: Scratch,
    encoder: BatchEncoder,
    /// Where each has its schema (empty if that is unchanged), its values and its origin.
    batches: SpillList<[Range<u64>; 3]>,
    /// In the order in which they were first seen.
    names: Vec<String>,
    positions: HashMap<String, usize>,
}

fn damaged(error: serde_json::Error) -> Error {
    Scratch::failure(error.into())
}

impl HeldRows {
    fn push(&mut self, Rows { batch, origin, .. }: &Rows) -> Result<()> {
        for name in batch.schema_ref().fields().iter().map(|field| field.name()) {
            if self.positions.contains_key(name) {
                continue;
            } else if self.names.len() == MOST_COLUMNS {
                return Err(ColumnError::TooMany(name.chars().take(100).collect()).into());
            }
            self.positions.insert(name.clone(), self.names.len());
            self.names.push(name.clone());
        }
        let (schema, values) = self.encoder.encode(batch)?;
        let origin = serde_json::to_vec(&(&origin.name, origin.unit == Unit::Line, &origin.positions))
            .map_err(damaged)?;
        let [schema, values, origin] =
            [schema.unwrap_or_default(), values, origin].map(|bytes| self.scratch.append(&bytes));
        self.batches.push([schema?, values?, origin?])
    }

    fn read(&self, [schema, values, origin]: [Range<u64>; 3], decoder: &mut BatchDecoder) -> Result<Rows> {
        if !schema.is_empty() {
            decoder.change_schema(self.scratch.read(schema)?)?;
        }
        let (name, in_lines, positions) =
            serde_json::from_slice(&self.scratch.read(origin)?).map_err(damaged)?;
        let origin = Origin { name, unit: if in_lines { Unit::Line } else { Unit::Row }, positions };
        Ok(Rows { layout: Layout::Columns, batch: decoder.decode(self.scratch.read(values)?)?, origin })
    }

    fn widen(&self, rows: Rows) -> Result<Rows> {
        let mut columns = vec![None; self.names.len()];
        for (field, array) in rows.batch.schema_ref().fields().iter().zip(rows.batch.columns()) {
            if columns[self.positions[field.name()]]
                .replace((field.as_ref().clone(), array.clone()))
                .is_some()
            {
                return Err(ColumnError::Repeated(field.name().clone()).into());
            }
        }
        let nulls = |name| {
            let mut builder = ColumnBuilder::new(InterimType::Null);
            builder.push_nulls(rows.len());
            builder.finish(name)
        };
        let columns =
            columns.into_iter().zip(&self.names).map(|(own, name)| own.unwrap_or_else(|| nulls(name)));
        Ok(Rows { batch: assemble(columns, rows.len())?, ..rows })
    }
}
