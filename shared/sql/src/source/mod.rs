//! The source of every SQL store.

mod batch;
mod dialect;
mod partition;
mod plan;
mod read;

use std::sync::Arc;

use async_trait::async_trait;
pub use batch::refuse_duplicate_names;
pub(crate) use batch::send;
pub use dialect::{Decoder, Effect, Partitions, Reading, SourceColumn, SourceDialect};
use futures::TryStreamExt;
use gristmill_connector_api::{Context, Gives, Piece, Pieces, Result, Source, SourceShape, Split, produce};
use gristmill_definitions::Properties;
use gristmill_definitions::description::{Kind, Setting};
use gristmill_rows::{Layout, RowShape, SchemaRef};
use partition::Partitioning;
pub use partition::{EVERY_ROW, KeyType, conditions, invalid_partitioning, with_condition};
pub use read::RowReader;

use crate::table::TableName;
use crate::{Session, Timeout};

pub const SETTINGS: &[Setting] = &[
    Setting::new("queryTimeout", Kind::Timespan, "The longest wait for a row.")
        .default("02:00:00")
        .zero_is_unset(),
    Setting::new(
        "partitionOption",
        Kind::Choice(&["None", "PhysicalPartitionsOfTable", "DynamicRange"]),
        "How the rows are divided among parallel readers.",
    )
    .default("None"),
    Setting::object("partitionSettings", "The details of 'partitionOption'.", &[partition::SETTINGS]),
];

pub struct SqlSource<D> {
    dialect: Arc<D>,
    reading: Reading,
    /// The dataset's. A query may be divided by its key or its partitions.
    table: Option<TableName>,
    partitioning: Option<Partitioning>,
    timeout: Timeout,
}

impl<D: SourceDialect> SqlSource<D> {
    /// `query_key` is the setting that holds a query.
    pub fn new(
        dialect: D,
        reading: Reading,
        table: Option<TableName>,
        settings: &Properties,
        query_key: &str,
    ) -> Self {
        Self {
            dialect: Arc::new(dialect),
            reading,
            table,
            partitioning: Partitioning::from_settings(settings, query_key),
            timeout: Timeout::from_settings(settings, "queryTimeout"),
        }
    }

    /// For a statement that the server cannot describe: the columns of its first batch, if it only reads.
    async fn schema_by_reading(
        &self,
        mut session: D::Session,
        context: &Context,
    ) -> Result<Option<SchemaRef>> {
        let context = &Context { meter: Arc::default(), row_limit: Some(1), ..context.clone() };
        let splits = self.timeout.of(self.divide(&mut session, context, 1)).await?;
        let Some(first) = splits.into_iter().flatten().next() else { return Ok(None) };
        let split = Split::new(&[&first])?;
        let (_, effect) = self.timeout.of(self.dialect.prepare(&mut session, context, first)).await?;
        session.release().await;
        if effect != Effect::Reads {
            return Ok(None);
        }
        let mut pieces = self.read(context, &split).await?;
        while let Some(piece) = pieces.try_next().await? {
            if let Piece::Rows(rows) = piece {
                return Ok(Some(rows.batch.schema()));
            }
        }
        Ok(None)
    }
}

#[async_trait]
impl<D: SourceDialect> Source for SqlSource<D> {
    fn shape(&self) -> SourceShape {
        SourceShape {
            gives: Gives::Rows(RowShape { layout: Layout::Columns, fixed_schema: true, named_columns: true }),
            from_files: false,
            single_file: false,
            unpacks: false,
            partitioned: self.partitioning.is_some(),
            table_name: match &self.reading {
                Reading::Table(table) => Some(table.to_string().replace('/', "_")),
                Reading::Query(_) | Reading::Procedure(_) => None,
            },
        }
    }

    fn must_finish(&self) -> bool {
        true
    }

    async fn schema(&self, context: &Context) -> Result<Option<SchemaRef>> {
        let mut session = self.dialect.open(context).await?;
        let Some(columns) = self.timeout.of(self.describe(&mut session)).await? else {
            return self.schema_by_reading(session, context).await;
        };
        session.release().await;
        refuse_duplicate_names(columns.iter().map(|column| column.name.as_str()))?;
        let columns = plan::projected(columns, context).into_iter().map(|column| (column.name, column.kind));
        let no_rows = batch::Batcher::new("", columns.collect(), D::IN_MICROSECONDS).take_rows()?;
        Ok(Some(no_rows.batch.schema()))
    }

    async fn plan(&self, context: &Context, most: usize) -> Result<Vec<Split>> {
        let mut session = self.dialect.open(context).await?;
        let splits = self.timeout.of(self.divide(&mut session, context, most)).await?;
        session.release().await;
        splits.iter().map(Split::new).collect()
    }

    async fn read(&self, context: &Context, split: &Split) -> Result<Pieces> {
        let statements = split.parse()?;
        let name = match &self.reading {
            Reading::Table(table) => table.to_string(),
            Reading::Query(_) => "the query".to_owned(),
            Reading::Procedure(name) => name.clone(),
        };
        let (dialect, context, timeout) = (self.dialect.clone(), context.clone(), self.timeout);
        Ok(produce(|output| async move {
            RowReader::new(name, &context, timeout, output, D::IN_MICROSECONDS)
                .run(&*dialect, statements)
                .await
        }))
    }
}
