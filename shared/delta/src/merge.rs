//! Updates, deletes and inserts rows by their keys, and rewrites only the files that have such a key.
//!
//! The changes and the rows that they may touch are dealt into buckets by their keys' hashes. The changes of one
//! bucket fit into memory.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use delta_kernel::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int8Array, RecordBatch, StringArray,
};
use delta_kernel::arrow::compute::{concat, concat_batches, filter_record_batch, interleave};
use delta_kernel::arrow::datatypes::{Int8Type, SchemaRef};
use delta_kernel::engine::arrow_conversion::scalar::extract_primitive_scalar;
use delta_kernel::schema::{DataType, StructField};
use delta_kernel::snapshot::SnapshotRef;
use gristmill_connector_api::{Meter, Result, RowMark};
use gristmill_rows::{BATCH_ROWS, assemble};

use crate::buckets::Buckets;
use crate::conform::{conformed, malformed};
use crate::data_files::{DataWriter, NewFiles, keys_of};
use crate::engine::TableFolder;
use crate::layout::TableLayout;
use crate::protocol::is_on;
use crate::scan::{DataFile, Limit, TableScan};
use crate::statistics::extreme;
use crate::target::Converted;

/// Of the changes in one bucket, with what their table of keys takes for each row.
const BUCKET_BYTES: u64 = 24 << 20;
const BYTES_PER_KEY: u64 = 160;
/// With more changes, any row may be touched.
const MOST_HASHES: u64 = 4 << 20;
const CHANGE_TYPE: &str = "_change_type";

/// All the rows of a source, each with the table's columns and then its mark.
#[derive(Default)]
pub(crate) struct ChangeSet {
    spooled: Buckets,
    pub counts: [u64; RowMark::ALL.len()],
    given: Vec<usize>,
    keys: Vec<usize>,
    hasher: RandomState,
    /// Those of its keys, unless it [may touch any row](Self::may_touch_any).
    hashes: Vec<u64>,
    /// The least and the greatest value of each key, as an array, and whether it has had a null.
    bounds: HashMap<usize, (ArrayRef, bool)>,
}

fn marks_of(changes: &RecordBatch) -> impl Iterator<Item = RowMark> {
    let marks = changes.column(changes.num_columns() - 1).as_primitive::<Int8Type>();
    marks.values().iter().map(|mark| RowMark::ALL[*mark as usize])
}

fn only(batch: &RecordBatch, kept: impl Iterator<Item = bool>) -> Result<RecordBatch> {
    filter_record_batch(batch, &kept.collect::<BooleanArray>()).map_err(malformed)
}

impl ChangeSet {
    pub fn rows(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Every batch has the same columns. A row without a mark is upserted.
    pub fn push(&mut self, Converted { batch, given, keys, marks, .. }: Converted) -> Result<()> {
        let rows = batch.num_rows();
        (self.given, self.keys) = (given, keys);
        // The log's bounds of floats leave out NaN.
        for (at, key) in self
            .keys
            .iter()
            .map(|at| (*at, batch.column(*at)))
            .filter(|(_, key)| !key.data_type().is_floating())
        {
            let (known, had_null) = self.bounds.remove(&at).unwrap_or((key.slice(0, 0), false));
            let all = concat(&[&known, key]).map_err(malformed)?;
            let ends = extreme(&all, true)
                .zip(extreme(&all, false))
                .and_then(|(least, most)| concat(&[&least, &most]).ok());
            let has_gap = had_null || key.null_count() > 0 || ends.is_none();
            self.bounds.insert(at, (ends.unwrap_or(known), has_gap));
        }
        let marks = marks.unwrap_or_else(|| Arc::new(Int8Array::from_value(RowMark::Upsert as i8, rows)));
        let fields = batch.schema_ref().fields().iter().map(|field| field.as_ref().clone());
        let mark = (gristmill_rows::InterimType::SByte.field(""), marks);
        let marked = assemble(fields.zip(batch.columns().iter().cloned()).chain([mark]), rows)?;
        marks_of(&marked).for_each(|mark| self.counts[mark as usize] += 1);
        if self.may_touch_any() {
            self.hashes = Vec::new();
        } else {
            self.hashes.extend(keys_of(&batch, &self.keys)?.iter().map(|key| self.hasher.hash_one(key)));
        }
        self.spooled.push(marked, std::iter::repeat(Some(0)))
    }

    fn may_touch_any(&self) -> bool {
        self.rows() > MOST_HASHES
    }

    fn bucket_count(&self) -> usize {
        (self.spooled.bytes + self.rows() * BYTES_PER_KEY).div_ceil(BUCKET_BYTES).max(1) as usize
    }

    /// It follows the last batch.
    pub fn deal(mut self) -> Result<Dealt> {
        self.spooled.flush()?;
        self.hashes.sort_unstable();
        let (count, mut dealt) = (self.bucket_count(), Buckets::default());
        let spooled = std::mem::take(&mut self.spooled);
        if count == 1 {
            return Ok(Dealt { set: self, buckets: spooled, count });
        }
        for batch in spooled.batches(0)? {
            let batch = batch?;
            let keys = keys_of(&batch, &self.keys)?;
            dealt.push(batch, keys.iter().map(|key| Some(self.hasher.hash_one(key) as usize % count)))?;
        }
        dealt.flush()?;
        Ok(Dealt { set: self, buckets: dealt, count })
    }
}

/// Changes that can be merged with any version of the table.
pub(crate) struct Dealt {
    pub set: ChangeSet,
    buckets: Buckets,
    count: usize,
}

/// What the changes with one key do, by their positions.
#[derive(Default)]
struct Fate {
    deletes: bool,
    update: Option<usize>,
    upsert: Option<usize>,
    is_matched: bool,
}

/// Where a merge's rows go.
struct Outputs {
    data: DataWriter,
    feed: Option<DataWriter>,
    logical: SchemaRef,
}

impl Outputs {
    /// Tells the change data feed of these rows, if the table has one.
    fn note(&mut self, kind: &str, batch: &RecordBatch, rows: impl Iterator<Item = bool>) -> Result<()> {
        let Some(feed) = &mut self.feed else { return Ok(()) };
        let batch = only(batch, rows)?;
        let kinds = Arc::new(StringArray::new_repeated(kind, batch.num_rows())) as ArrayRef;
        let columns = batch.columns().iter().cloned().chain([kinds]).collect();
        feed.write(&RecordBatch::try_new(feed.layout.logical()?, columns).map_err(malformed)?)
    }
}

impl Dealt {
    /// For each row, the bucket that may have a change to it.
    fn buckets_of(&self, batch: &RecordBatch, keys: &[usize]) -> Result<Vec<Option<usize>>> {
        let ChangeSet { hasher, hashes, .. } = &self.set;
        let is_any = self.set.may_touch_any();
        let bucket =
            |hash: u64| (is_any || hashes.binary_search(&hash).is_ok()).then_some(hash as usize % self.count);
        Ok(keys_of(batch, keys)?.iter().map(|key| bucket(hasher.hash_one(key))).collect())
    }

    /// A batch of `scan` has those columns of `layout` that the table has had so far, in any order.
    fn widened(batch: &RecordBatch, layout: &TableLayout, schema: &SchemaRef) -> Result<RecordBatch> {
        let nulls = || {
            delta_kernel::arrow::array::new_null_array(
                &delta_kernel::arrow::datatypes::DataType::Null,
                batch.num_rows(),
            )
        };
        let arrays =
            layout.columns.iter().map(|own| batch.column_by_name(&own.name).cloned().unwrap_or_else(nulls));
        conformed(arrays, &layout.columns, schema)
    }

    /// The files that may have one of the keys, and the scan that reads them whole.
    fn touched(
        &self,
        folder: &TableFolder,
        snapshot: &SnapshotRef,
        layout: &TableLayout,
    ) -> Result<(TableScan, Vec<DataFile>)> {
        let columns = self.set.keys.iter().map(|at| layout.columns[*at].clone()).collect();
        let of_keys = TableLayout { columns, ..layout.clone() };
        let is_known = |name: &str| snapshot.schema().contains(name);
        let limits = || {
            let usable = self
                .set
                .bounds
                .iter()
                .filter(|(at, (_, has_gap))| !has_gap && is_known(&layout.columns[**at].name));
            let limits = usable.flat_map(|(at, (ends, _))| {
                [0, 1].into_iter().filter_map(|end| {
                    let value = extract_primitive_scalar(ends, end).ok()?;
                    Some(Limit { column: layout.columns[*at].name.clone(), is_least: end == 0, value })
                })
            });
            limits.collect()
        };
        let whole = TableScan::new(folder, snapshot, None, limits())?;
        let names: Vec<_> = of_keys.names().into_iter().map(str::to_owned).collect();
        let mut files = whole.files()?;
        if self.set.may_touch_any() || !names.iter().all(|name| is_known(name)) {
            return Ok((whole, files));
        }
        let (narrow, schema) =
            (TableScan::new(folder, snapshot, Some(&names), limits())?, of_keys.logical()?);
        let (positions, mut is_touched) = ((0..names.len()).collect::<Vec<_>>(), HashMap::new());
        for file in narrow.files()? {
            let has_key = is_touched.entry(file.listed.path.clone()).or_default();
            narrow.read(&file, |batch, _| {
                let buckets = self.buckets_of(&Self::widened(&batch, &of_keys, &schema)?, &positions)?;
                *has_key = buckets.iter().any(Option::is_some);
                Ok(!*has_key)
            })?;
        }
        files.retain(|file| is_touched.get(&file.listed.path) != Some(&false));
        Ok((whole, files))
    }

    /// The files that take the place of those that are removed. Without a `snapshot` the table counts as empty.
    /// If it `takes_all`, it gets every row, whatever its mark.
    pub fn merge(
        &self,
        (folder, meter): (&TableFolder, &Arc<Meter>),
        snapshot: Option<&SnapshotRef>,
        layout: &TableLayout,
        takes_all: bool,
    ) -> Result<(NewFiles, Vec<DataFile>)> {
        let feed = snapshot.filter(|own| is_on(own, "delta.enableChangeDataFeed")).map(|_| {
            let mut layout = layout.clone();
            layout.columns.push(StructField::not_null(CHANGE_TYPE, DataType::STRING));
            DataWriter::new(folder, &layout, meter, true)
        });
        let data = DataWriter::new(folder, layout, meter, false)?;
        let mut outputs = Outputs { data, feed: feed.transpose()?, logical: layout.logical()? };
        let (mut candidates, mut removed) = (Buckets::default(), Vec::new());
        let has_keyed = self.set.counts[..RowMark::Insert as usize].iter().any(|count| *count > 0);
        if let Some(snapshot) = snapshot.filter(|_| has_keyed) {
            let (scan, files) = self.touched(folder, snapshot, layout)?;
            for file in &files {
                scan.read(file, |batch, _| {
                    let batch = Self::widened(&batch, layout, &outputs.logical)?;
                    let buckets = self.buckets_of(&batch, &self.set.keys)?;
                    outputs.data.write(&only(&batch, buckets.iter().map(Option::is_none))?)?;
                    let touched = only(&batch, buckets.iter().map(Option::is_some))?;
                    candidates.push(touched, buckets.into_iter().filter(Option::is_some)).map(|()| true)
                })?;
            }
            removed = files;
        }
        candidates.flush()?;
        for bucket in 0..self.count {
            // A large merge may be long in writing nothing.
            folder.runtime.wait(async {})?;
            let changes = self.buckets.batches(bucket)?.collect::<Result<Vec<_>>>()?;
            let Some(first) = changes.first() else {
                candidates.batches(bucket)?.try_for_each(|batch| outputs.data.write(&batch?))?;
                continue;
            };
            let all = concat_batches(first.schema_ref(), &changes).map_err(malformed)?;
            drop(changes);
            self.apply(&all, candidates.batches(bucket)?, takes_all, &mut outputs)?;
        }
        let mut files = outputs.data.finish()?;
        outputs.feed.map(DataWriter::finish).transpose()?.into_iter().for_each(|feed| files.append(feed));
        Ok((files, removed))
    }

    fn apply(
        &self,
        changes: &RecordBatch,
        existing: impl Iterator<Item = Result<RecordBatch>>,
        takes_all: bool,
        outputs: &mut Outputs,
    ) -> Result<()> {
        let (keys, mut fates) = (keys_of(changes, &self.set.keys)?, HashMap::<&[u8], Fate>::new());
        for (row, (key, mark)) in keys.iter().zip(marks_of(changes)).enumerate() {
            let fate = fates.entry(key.data()).or_default();
            match mark {
                RowMark::Delete => fate.deletes = true,
                RowMark::Update => fate.update = Some(row),
                RowMark::Upsert => fate.upsert = Some(row),
                RowMark::Insert | RowMark::Refused => {}
            }
        }
        for batch in existing {
            let batch = batch?;
            // For each row: `None` if it is deleted, or else the change that updates it, if one does.
            let own_keys = keys_of(&batch, &self.set.keys)?;
            let outcomes = own_keys.iter().map(|key| match fates.get_mut(key.data()) {
                Some(Fate { deletes: true, .. }) => None,
                Some(fate) => {
                    fate.is_matched = true;
                    Some(fate.upsert.or(fate.update))
                }
                None => Some(None),
            });
            let outcomes: Vec<_> = outcomes.collect();
            let sources = outcomes
                .iter()
                .enumerate()
                .map(|(row, own)| own.flatten().map_or((0, row), |change| (1, change)));
            let sources: Vec<_> = sources.collect();
            let columns =
                batch.columns().iter().enumerate().map(|(at, own)| match self.set.given.contains(&at) {
                    true => interleave(&[own, changes.column(at)], &sources),
                    false => Ok(own.clone()),
                });
            let updated =
                columns.collect::<Result<_, _>>().and_then(|all| RecordBatch::try_new(batch.schema(), all));
            let (updated, is_updated) =
                (updated.map_err(malformed)?, || sources.iter().map(|(side, _)| *side == 1));
            outputs.note("delete", &batch, outcomes.iter().map(Option::is_none))?;
            outputs.note("update_preimage", &batch, is_updated())?;
            outputs.note("update_postimage", &updated, is_updated())?;
            outputs.data.write(&only(&updated, outcomes.iter().map(Option::is_some))?)?;
        }
        let is_new = keys.iter().zip(marks_of(changes)).enumerate().map(|(row, (key, mark))| {
            let is_upserted = |fate: &Fate| fate.upsert == Some(row) && !fate.is_matched;
            takes_all || mark == RowMark::Insert || fates.get(key.data()).is_some_and(is_upserted)
        });
        let mut inserted = only(changes, is_new)?;
        inserted.remove_column(inserted.num_columns() - 1);
        for start in (0..inserted.num_rows()).step_by(BATCH_ROWS) {
            let batch = inserted.slice(start, BATCH_ROWS.min(inserted.num_rows() - start));
            outputs.note("insert", &batch, std::iter::repeat_n(true, batch.num_rows()))?;
            outputs.data.write(&batch)?;
        }
        Ok(())
    }
}
