//! Encodes a flat column whose values seldom repeat, straight from its arrays.
//!
//! The library would try a dictionary in each row group, and then handle each value apart. The pages and statistics
//! are those that it writes without a dictionary.

mod bounds;
mod snappy;
mod values;
mod written;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, EncodingMask, PageType, Type};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::properties::{DEFAULT_DATA_PAGE_ROW_COUNT_LIMIT as PAGE_ROWS, DEFAULT_PAGE_SIZE};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
pub(super) use written::WrittenPages;

use self::bounds::{Bounds, Summary};
use self::values::{Kind, rows_that_fill};

/// The room before a page's values, for what says which rows are null.
const LEVELS_BYTES: usize = 16 + PAGE_ROWS / 8;

/// A column that can be encoded so.
#[derive(Clone)]
pub(super) struct PlainColumn {
    declared: ColumnDescPtr,
    kind: Kind,
}

impl PlainColumn {
    pub fn of(declared: ColumnDescPtr, arrays: &DataType, compression: Compression) -> Option<Self> {
        let kind = Kind::of(arrays, declared.physical_type())?;
        (compression == Compression::SNAPPY).then_some(Self { declared, kind })
    }

    pub fn open(&self) -> PlainChunk {
        PlainChunk {
            column: self.clone(),
            page: vec![0; LEVELS_BYTES],
            nulls: NullBufferBuilder::new(PAGE_ROWS),
            bounds: None,
            compressor: snap::raw::Encoder::new(),
            compressed: Vec::new(),
            written: TrackedWrite::new(WrittenPages::default()),
            summary: Summary::new(self.declared.physical_type()),
            offsets: OffsetIndexBuilder::new(),
            totals: Totals::default(),
        }
    }
}

/// Whether most of a chunk's pages have done without a dictionary.
pub(super) fn is_mostly_plain(chunk: &ColumnChunkMetaData) -> bool {
    let pages = chunk.page_encoding_stats().into_iter().flatten();
    let pages = pages.filter(|own| own.page_type == PageType::DATA_PAGE);
    pages.map(|own| if own.encoding == Encoding::PLAIN { own.count } else { -own.count }).sum::<i32>() > 0
}

/// One column of one row group.
pub(super) struct PlainChunk {
    column: PlainColumn,
    /// These three are of the open page.
    page: Vec<u8>,
    nulls: NullBufferBuilder,
    bounds: Option<Bounds>,
    compressor: snap::raw::Encoder,
    compressed: Vec<u8>,
    written: TrackedWrite<WrittenPages>,
    summary: Summary,
    offsets: OffsetIndexBuilder,
    totals: Totals,
}

/// Of the pages that have ended.
#[derive(Default)]
struct Totals {
    pages: i32,
    rows: i64,
    uncompressed: i64,
    texts: i64,
}

impl PlainChunk {
    pub fn write(&mut self, array: &ArrayRef) -> Result<()> {
        let mut done = 0;
        while done < array.len() {
            let rest = array.slice(done, (array.len() - done).min(PAGE_ROWS - self.nulls.len()));
            let rows = rows_that_fill(&rest, DEFAULT_PAGE_SIZE - self.filled());
            let part = rest.slice(0, rows);
            match part.nulls().filter(|nulls| nulls.null_count() > 0) {
                Some(nulls) => self.nulls.append_buffer(nulls),
                None => self.nulls.append_n_non_nulls(rows),
            }
            let bounds = self.column.kind.encode(&part, &mut self.page)?;
            self.bounds = Bounds::around(self.bounds.take(), bounds);
            if self.nulls.len() == PAGE_ROWS || self.filled() >= DEFAULT_PAGE_SIZE {
                self.end_page()?;
            }
            done += rows;
        }
        Ok(())
    }

    fn filled(&self) -> usize {
        self.page.len() - LEVELS_BYTES
    }

    pub fn encoded_bytes(&self) -> usize {
        self.written.bytes_written() + self.filled()
    }

    pub fn memory(&self) -> usize {
        self.written.bytes_written() + self.page.capacity() + self.compressed.capacity()
    }

    fn end_page(&mut self) -> Result<()> {
        let (rows, nulls) = (self.nulls.len(), self.nulls.finish());
        let null_count = nulls.as_ref().map_or(0, |nulls| nulls.null_count());
        let levels = match self.column.declared.max_def_level() {
            0 => Vec::new(),
            _ => levels(rows, nulls.as_ref().map(|nulls| nulls.validity())),
        };
        let texts = self.column.kind.bytes_of_texts(self.filled(), rows - null_count);
        let page = &mut self.page[LEVELS_BYTES - levels.len()..];
        page[..levels.len()].copy_from_slice(&levels);

        let first_text = texts.map(|_| levels.len());
        let length = snappy::compress(&mut self.compressor, page, first_text, &mut self.compressed)?;
        let compressed = Bytes::from(std::mem::take(&mut self.compressed));
        let content = Page::DataPage {
            buf: compressed.slice(..length),
            num_values: rows as u32,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let place = SerializedPageWriter::new(&mut self.written)
            .write_page(CompressedPage::new(content, page.len()))?;
        self.page.truncate(LEVELS_BYTES);
        self.compressed = compressed.into();

        self.summary.add_page(self.bounds.take(), rows, null_count);
        self.offsets.append_offset_and_size(place.offset as i64, place.compressed_size as i32);
        self.offsets.append_row_count(rows as i64);
        self.offsets.append_unencoded_byte_array_data_bytes(texts);
        self.totals.pages += 1;
        self.totals.rows += rows as i64;
        self.totals.uncompressed += place.uncompressed_size as i64;
        self.totals.texts += texts.unwrap_or(0);
        Ok(())
    }

    pub fn close(mut self) -> Result<(WrittenPages, ColumnCloseResult)> {
        if !self.nulls.is_empty() {
            self.end_page()?;
        }
        let (declared, totals, bytes) = (self.column.declared, self.totals, self.written.bytes_written());
        let pages = PageEncodingStats {
            page_type: PageType::DATA_PAGE,
            encoding: Encoding::PLAIN,
            count: totals.pages,
        };
        let mut metadata = ColumnChunkMetaData::builder(declared.clone())
            .set_compression(Compression::SNAPPY)
            .set_encodings_mask(EncodingMask::new_from_encodings([Encoding::PLAIN, Encoding::RLE].iter()))
            .set_page_encoding_stats(vec![pages])
            .set_total_compressed_size(bytes as i64)
            .set_total_uncompressed_size(totals.uncompressed)
            .set_num_values(totals.rows)
            .set_data_page_offset(0)
            .set_unencoded_byte_array_data_bytes(
                (declared.physical_type() == Type::BYTE_ARRAY).then_some(totals.texts),
            );
        let (statistics, column_index) = self.summary.finish()?;
        if let Some(statistics) = statistics {
            metadata = metadata.set_statistics(statistics);
        }
        let close = ColumnCloseResult {
            bytes_written: bytes as u64,
            rows_written: totals.rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index,
            offset_index: Some(self.offsets.build()),
        };
        Ok((self.written.into_inner()?, close))
    }
}

/// Says which of so many rows are null, in one run after its length. Packed as bits, it is Arrow's own bitmap.
fn levels(rows: usize, validity: Option<&[u8]>) -> Vec<u8> {
    let (header, content) = match validity {
        Some(bits) => (rows.div_ceil(8) << 1 | 1, &bits[..rows.div_ceil(8)]),
        None => (rows << 1, &[1][..]),
    };
    let mut run = Vec::new();
    prost::encoding::encode_varint(header as u64, &mut run);
    run.extend_from_slice(content);
    [&(run.len() as u32).to_le_bytes()[..], &run].concat()
}

#[cfg(test)]
mod tests;
