//! Large files as a node of a plan, which reads them while the plan runs.
//!
//! A [`Share`] holds no open file and nothing that another one needs, so another process can read it.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, Statistics};
use datafusion::datasource::provider_as_source;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use futures::{StreamExt, TryStreamExt, stream};
use gristmill_activities::execute_data_flow::Origin;
use gristmill_connector_api::{Context, Meter, Result};
use gristmill_files::FlowFiles;
use gristmill_files::store::FileInfo;
use gristmill_flow_script::Table;
use gristmill_formats::RowGroups;
use gristmill_proto::v1::{ScannedFile, ScannedFiles};
use gristmill_worker::misdirected;

use super::pruning::ScanFilter;
use super::{Reader, unread};
use crate::cluster::{JobTable, Leaves, wire};
use crate::engine::{Batches, Sizes, into_stream, ordered_plan, statistics};
use crate::spool::{bytes_of, conformed, with_ordinal};

/// A row's ordinal has its file's position above these bits, and its place in the file below.
const PLACE_BITS: u32 = 40;

pub(crate) struct Files {
    reader: Reader,
    files: Arc<FlowFiles>,
    /// Each with the positions of its row groups among those of all, if its format has any.
    listed: Vec<(FileInfo, Option<Range<usize>>)>,
    row_groups: usize,
    schema: SchemaRef,
    /// An estimate, unless the files have row groups.
    rows: u64,
    bytes: u64,
    sizes: Arc<Sizes>,
}

/// Reads the start of each file, for its columns.
pub(super) async fn table(
    reader: &mut Reader,
    files: &Arc<FlowFiles>,
    all: &[FileInfo],
    sizes: Arc<Sizes>,
) -> Result<Table> {
    let unmetered = Context { meter: Arc::default(), ..reader.context.clone() };
    let (mut listed, mut row_groups, mut rows, mut bytes) = (Vec::new(), 0, 0u64, 0u64);
    for file in all {
        let file = &files.pin(&unmetered, file).await?;
        let (outline, url) = (Arc::new(OnceLock::new()), files.url_of(file));
        let noted = outline.clone();
        let choose_none = move |groups: &dyn RowGroups| {
            noted.get_or_init(|| (groups.rows(), groups.bytes()));
            Vec::new()
        };
        let (mut pieces, mut first) =
            (files.scan(&unmetered, file, Arc::new(choose_none), None).await?, None);
        while first.is_none()
            && let Some(piece) = pieces.try_next().await?
        {
            first = reader.columns.take(piece, Some(&url))?;
        }
        listed.push((file.clone(), outline.get().map(|(groups, _)| row_groups..row_groups + groups.len())));
        let (own_rows, own_bytes) = match (outline.get(), first) {
            (Some((groups, bytes)), _) => {
                let rows = groups.iter().copied().fold(0, u64::saturating_add);
                // Rows that a filter spares the reading still count as the source's.
                reader.count(rows);
                row_groups += groups.len();
                (rows, *bytes)
            }
            (None, Some((batch, _))) => {
                (file.size / (bytes_of(&batch) / batch.num_rows().max(1)).max(1) as u64, file.size)
            }
            (None, None) => (0, 0),
        };
        sizes.note_row((own_bytes.checked_div(own_rows).unwrap_or(0)) as usize);
        (rows, bytes) = (rows.saturating_add(own_rows), bytes.saturating_add(own_bytes));
    }
    reader.context.meter.add_files(all.len() as u64);
    let (schema, reader) = (with_ordinal(reader.columns.finish(&reader.context.meter)?), reader.clone());
    let all = Files {
        reader: reader.clone(),
        files: files.clone(),
        listed,
        row_groups,
        schema: schema.clone(),
        rows,
        bytes,
        sizes,
    };
    Ok(provider_as_source(Arc::new(Share {
        all: Arc::new(all),
        reader: Arc::new(reader),
        schema,
        filter: None,
        thread: 0,
        threads: 1,
    })))
}

impl Files {
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The count of its step's rows.
    pub fn rows(&self) -> &Arc<AtomicU64> {
        &self.reader.rows
    }

    pub fn describe(&self) -> Result<ScannedFiles> {
        let file = |(file, groups): &(FileInfo, Option<Range<usize>>)| ScannedFile {
            path: file.path.clone(),
            size: file.size,
            version: file.version.clone(),
            row_groups: groups.as_ref().map(|own| own.len() as u64),
        };
        Ok(ScannedFiles {
            source: self.reader.name.clone(),
            columns: Some(wire::encode_schema(Schema::new(self.reader.columns.found().to_vec()).into())?),
            table: Some(wire::encode_schema(self.schema.clone())?),
            files: self.listed.iter().map(file).collect(),
        })
    }

    /// Those that another process has [described](Self::describe).
    pub fn adopt(mut reader: Reader, described: ScannedFiles, sizes: Arc<Sizes>) -> Result<Self> {
        let Origin::Files { files, .. } = &reader.source.origin else { return Err(misdirected()) };
        let (files, mut row_groups) = (files.clone(), 0);
        reader.columns.adopt(wire::decode_schema(described.columns)?.fields())?;
        let file = |ScannedFile { path, size, version, row_groups: own }| {
            let first = row_groups;
            row_groups += own.unwrap_or(0) as usize;
            (FileInfo { path, size, version, ..FileInfo::default() }, own.map(|_| first..row_groups))
        };
        let (listed, schema) =
            (described.files.into_iter().map(file).collect(), wire::decode_schema(described.table)?);
        Ok(Self { reader, files, listed, row_groups, schema, rows: 0, bytes: 0, sizes })
    }

    /// One of several shares, for a task that keeps its own counts.
    pub fn share(
        self: Arc<Self>,
        (schema, filter): (SchemaRef, Option<Arc<dyn PhysicalExpr>>),
        (thread, threads): (usize, usize),
        (meter, rows): (Arc<Meter>, Arc<AtomicU64>),
    ) -> Batches {
        let context = Context { meter, ..self.reader.context.clone() };
        let reader = Arc::new(Reader { context, rows, ..self.reader.clone() });
        let filter = filter.map(|test| ScanFilter::new(test, &self.schema));
        Share { all: self, reader, schema, filter, thread, threads }.batches()
    }
}

/// One thread's part of the files. Row groups are dealt out in turn, and files of text whole.
#[derive(Clone)]
struct Share {
    all: Arc<Files>,
    reader: Arc<Reader>,
    schema: SchemaRef,
    filter: Option<ScanFilter>,
    thread: usize,
    threads: usize,
}

impl fmt::Debug for Share {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.all.reader.name)
    }
}

impl Share {
    /// Its row groups in a file that has so many `earlier` ones before it.
    fn choose(&self, groups: &dyn RowGroups, earlier: usize) -> Vec<usize> {
        let added = self.all.reader.source.path_column();
        let may_pass = self.filter.as_ref().and_then(|filter| filter.may_pass(groups, added));
        let is_wanted = |at: &usize| {
            (earlier + at) % self.threads == self.thread && may_pass.as_ref().is_none_or(|own| own[*at])
        };
        (0..groups.rows().len()).filter(is_wanted).collect()
    }

    fn batches(self) -> Batches {
        let reader = self.reader.clone();
        let batches =
            stream::iter(0..self.all.listed.len()).then(move |position| self.clone().read(position));
        batches.try_flatten().map_err(move |error| reader.explain(error)).boxed()
    }

    async fn read(self, position: usize) -> Result<Batches> {
        let (Files { files, listed, .. }, reader) = (&*self.all, &self.reader);
        let ((file, groups), share) = (listed[position].clone(), self.clone());
        let earlier = groups.as_ref().map(|own| own.start);
        if !groups.unwrap_or(position..position + 1).any(|at| at % self.threads == self.thread) {
            return Ok(stream::empty().boxed());
        }
        let projection = Some(unread::projection(&self.schema, &self.all.schema));
        let choose = move |groups: &dyn RowGroups| share.choose(groups, earlier.unwrap_or(0));
        let (url, mut columns) = (files.url_of(&file), reader.columns.clone());
        let sift = self.filter.as_ref().and_then(|filter| filter.sift(columns.clone(), url.clone()));
        let context = Context { projection, ..reader.context.clone() };
        let pieces = files.scan(&context, &file, Arc::new(choose), sift).await?;
        let mut batches = move |piece| -> Result<Vec<RecordBatch>> {
            let Some((batch, places)) = columns.take(piece, Some(&url))? else { return Ok(Vec::new()) };
            columns.check_unchanged(&self.all.reader.columns)?;
            if earlier.is_none() {
                self.reader.count(batch.num_rows() as u64);
            }
            let ordinals = places.into_iter().map(|place| ((position as u64) << PLACE_BITS | place) as i64);
            self.all
                .sizes
                .cut(conformed(&batch, &self.schema, || Int64Array::from_iter_values(ordinals.clone()))?)
        };
        Ok(pieces
            .map(move |piece| batches(piece?))
            .map_ok(|all| stream::iter(all).map(Ok))
            .try_flatten()
            .boxed())
    }
}

#[async_trait]
impl TableProvider for Share {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(statistics(&self.schema, self.all.rows as usize, self.all.bytes as usize))
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>, DataFusionError> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let schema =
            projection.map_or(Ok(self.schema.clone()), |wanted| self.schema.project(wanted).map(Arc::new))?;
        let whole = DFSchema::try_from(self.schema.clone())?;
        let filter = conjunction(filters.to_vec()).map(|test| session.create_physical_expr(test, &whole));
        let (filter, most) = (filter.transpose()?, session.config().target_partitions());
        if let Some(leaves) = session.config().get_extension::<Leaves>() {
            let shares = most.min(self.all.row_groups.max(self.all.listed.len())).max(1);
            return leaves.read(JobTable::Files(self.all.clone()), schema, shares, filter);
        }
        let filter = filter.map(|test| ScanFilter::new(test, &self.all.schema));
        let threads = most.min(self.all.row_groups).max(1);
        let share = |thread| {
            Arc::new(Self {
                all: self.all.clone(),
                reader: self.reader.clone(),
                schema: schema.clone(),
                filter: filter.clone(),
                thread,
                threads,
            }) as _
        };
        ordered_plan(&schema, (0..threads).map(share).collect(), limit)
    }
}

impl PartitionStream for Share {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        into_stream(&self.schema, self.clone().batches())
    }
}
