//! How many rows of a row group are decoded at once, so that a batch stays small whatever its values.

use std::sync::Arc;

use parquet::basic::Type;
use parquet::column::page::{Page, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use super::pages::Pages;
use crate::{BATCH_BYTES, BATCH_ROWS};

/// What one column of a batch may take if each of its rows has the dictionary's longest value.
const WORST_COLUMN: usize = 16 << 20;

/// `leaves` are the positions of the columns that are read.
pub(super) fn rows(pages: &Pages, group: &RowGroupMetaData, leaves: &[usize]) -> Result<usize> {
    let count = group.num_rows().max(1);
    let (mut size, mut longest) = (0i64, 1);
    for column in leaves.iter().filter_map(|&leaf| group.columns().get(leaf)) {
        // A long text that repeats is stored once, and is read for each row. Not every writer says how
        // much that is, and none says whether such rows lie together.
        let stated = column.unencoded_byte_array_data_bytes();
        size = size.saturating_add(stated.unwrap_or(0).max(column.uncompressed_size()));
        let may_be_large = stated.is_none_or(|bytes| bytes > WORST_COLUMN as i64);
        if column.column_type() == Type::BYTE_ARRAY && may_be_large {
            let for_each_row = usize::try_from(column.num_values() / count).unwrap_or(0).max(1);
            longest = longest.max(longest_in_dictionary(pages, column, count)?.saturating_mul(for_each_row));
        }
    }
    Ok((BATCH_BYTES / (size / count).max(1) as usize).min(WORST_COLUMN / longest).clamp(1, BATCH_ROWS))
}

fn longest_in_dictionary(pages: &Pages, column: &ColumnChunkMetaData, rows: i64) -> Result<usize> {
    let mut reader = SerializedPageReader::new(Arc::new(pages.clone()), column, rows as usize, None)?;
    if !reader.peek_next_page()?.is_some_and(|page| page.is_dict) {
        return Ok(0);
    }
    let Some(Page::DictionaryPage { buf, .. }) = reader.get_next_page()? else { return Ok(0) };
    // Each value follows its length.
    let (mut rest, mut longest) = (&buf[..], 0);
    while let Some((length, after)) = rest.split_first_chunk() {
        let length = after.len().min(u32::from_le_bytes(*length) as usize);
        (rest, longest) = (&after[length..], longest.max(length));
    }
    Ok(longest)
}
