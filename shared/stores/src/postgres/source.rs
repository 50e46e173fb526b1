//! Reads a table or a query.

use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use gristmill_connector_api::{Context, Dataset, Piece, Pieces, Result, Source, SourceShape, Split, produce};
use gristmill_definitions::Properties;
use gristmill_rows::Cell;
use gristmill_sql::Timeout;
use gristmill_sql::batch::Batcher;
use gristmill_sql::partition::{Axis, Partitioning, TABLE_HOOK, conditions, refuse, with_condition};
use gristmill_sql::table::{TableName, source_shape};
use gristmill_sql::transaction::leave_open;
use tokio::sync::mpsc::Sender;
use tokio_postgres::binary_copy::BinaryCopyOutStream;

use super::decode::Raw;
use super::effects::{self, Plan};
use super::query::{Query, UNREADABLE};
use super::server::Server;
use super::session::{Session, failure};
use super::{locks, quote, statements, table_of};

#[derive(Clone)]
pub(super) struct PostgresSource {
    server: Server,
    table: Option<TableName>,
    query: Option<String>,
    partitioning: Option<Partitioning>,
    /// For each row.
    timeout: Timeout,
}

impl PostgresSource {
    pub fn from_settings(dataset: &Dataset, settings: &Properties) -> Self {
        let (table, query) =
            (table_of(dataset), settings.text("query").filter(|query| !query.trim().is_empty()));
        if table.is_none() && query.is_none() {
            settings.invalid(
                "query",
                format!("'{}' names no table. Give it one, or give the source a 'query'.", dataset.name),
            );
        }
        // COPY takes one statement, without its closing semicolon.
        let mut statements = statements::split(query.as_deref().unwrap_or_default(), &[]);
        if statements.len() > 1 {
            settings.invalid("query", "A source has one statement. Run the others in a Script activity.");
        }
        Self {
            server: Server::from_settings(&dataset.linked_service),
            table,
            query: statements.pop().map(|statement| statement.text).or(query),
            partitioning: Partitioning::from_settings(settings, "query"),
            timeout: Timeout::from_settings(settings, "queryTimeout", 120),
        }
    }

    /// The query for the rows that meet `condition`, in the table or in one `partition` of it.
    fn select(&self, partition: Option<&str>, condition: &str) -> String {
        let table = partition
            .map(str::to_owned)
            .or(self.table.as_ref().map(|table| table.quoted(quote)))
            .unwrap_or_default();
        match &self.query {
            Some(query) if self.partitioning.is_some() => {
                with_condition(&query.replace(TABLE_HOOK, &table), condition)
            }
            Some(query) => query.clone(),
            None => format!("SELECT * FROM {table} WHERE {condition}"),
        }
    }

    /// The first column of a catalog query about the table.
    async fn about_table(&self, session: &Session, query: &str, purpose: &str) -> Result<Vec<String>> {
        let table = self
            .table
            .as_ref()
            .ok_or_else(|| refuse(format!("The dataset names no table, so set '{purpose}'.")))?;
        let rows = session.client.query(query, &[&table.quoted(quote)]).await.map_err(failure)?;
        rows.iter().map(|row| row.try_get(0).map_err(failure)).collect()
    }

    /// A query that writes is read as one split, whose transaction waits for the sink's. One that
    /// cannot be planned as it stands fails later.
    async fn writes(&self, session: &Session, query: &str) -> bool {
        Plan::of(session, query).await.is_ok_and(|plan| plan.writes())
    }

    /// The queries of each split.
    async fn divide(&self, session: &Session, most: usize) -> Result<Vec<Vec<String>>> {
        let whole = self.select(None, "1 = 1");
        let can_divide = most > 1 && self.query.is_some() && self.partitioning.is_some();
        let most = if can_divide && self.writes(session, &whole).await { 1 } else { most };
        match &self.partitioning {
            Some(Partitioning::Physical(names)) => {
                let named = |name: &String| {
                    TableName::parse(name, str::to_ascii_lowercase)
                        .map_or(quote(name), |name| name.quoted(quote))
                };
                let leaves =
                    "SELECT relid::text FROM pg_partition_tree($1::text::regclass) WHERE isleaf ORDER BY 1";
                let names = if names.is_empty() {
                    self.about_table(session, leaves, "partitionNames").await?
                } else {
                    names.iter().map(named).collect()
                };
                // A table that was attached later may have its columns in another order.
                let columns = match self.query.is_none() && self.table.is_some() {
                    true => {
                        let parent = session.client.prepare(&whole).await.map_err(failure)?;
                        parent
                            .columns()
                            .iter()
                            .map(|column| quote(column.name()))
                            .collect::<Vec<_>>()
                            .join(", ")
                    }
                    false => "*".to_owned(),
                };
                let select = |name: &String| match self.query {
                    Some(_) => self.select(Some(name), "1 = 1"),
                    None => format!("SELECT {columns} FROM {name}"),
                };
                let queries: Vec<String> = names.iter().map(select).collect();
                Ok(if queries.is_empty() {
                    vec![vec![whole]]
                } else {
                    queries.chunks(queries.len().div_ceil(most)).map(<[_]>::to_vec).collect()
                })
            }
            Some(Partitioning::Range { column, lower, upper }) if most > 1 => {
                let ranges = self.ranges(session, &whole, column.clone(), [lower, upper], most).await?;
                Ok(ranges.iter().map(|condition| vec![self.select(None, condition)]).collect())
            }
            _ => session.client.prepare(&whole).await.map(|_| vec![vec![whole]]).map_err(failure),
        }
    }

    async fn ranges(
        &self,
        session: &Session,
        whole: &str,
        mut column: Option<String>,
        stated: [&Option<String>; 2],
        most: usize,
    ) -> Result<Vec<String>> {
        if column.is_none() {
            let key = "SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0] WHERE indisprimary AND indrelid = $1::text::regclass";
            column = self.about_table(session, key, "partitionColumnName").await?.pop();
        }
        let name = column.ok_or_else(|| {
            refuse("The table has no primary key, so set 'partitionColumnName'.".to_owned())
        })?;
        let column = quote(&name);
        let extremes = format!("SELECT min({column}), max({column}) AS high FROM ({whole}\n) gristmill_rows");
        let prepared = session.client.prepare(&extremes).await.map_err(failure)?;
        let columns = Query::new(&extremes, &prepared)?.columns;
        let axis = Axis::of(&name, columns[0].kind)?;
        let found = match stated {
            [Some(_), Some(_)] => None,
            _ => Some(session.client.query_one(&prepared, &[]).await.map_err(failure)?),
        };
        let [lower, upper] = [0, 1].map(|index| {
            let extreme = found.as_ref().and_then(|row| columns[index].cell(row.try_get(index).ok()?));
            axis.bound(&name, stated[index].as_deref(), extreme.map(|cell| cell.text()))
        });
        let literal = |value| match axis {
            Axis::Integer => format!("({value})"),
            Axis::Time => format!("'{}+00'", Cell::DateTime(value).text()),
        };
        Ok(conditions(&column, lower?, upper?, found.is_none(), most, literal))
    }

    async fn read_all(self, context: Context, queries: Vec<String>, output: Sender<Piece>) -> Result<()> {
        let session = Session::open(&self.server, &context).await?;
        let name = self
            .table
            .as_ref()
            .filter(|_| self.query.is_none())
            .map_or("the query".to_owned(), TableName::to_string);
        let (mut position, mut first_names) = (0, None);
        session.within(self.timeout, session.execute("BEGIN")).await?;
        let count = queries.len();
        for (index, text) in queries.into_iter().enumerate() {
            let start = async {
                let query = Query::new(&text, &session.client.prepare(&text).await.map_err(failure)?)?;
                let plan = Plan::of(&session, &query.text).await?;
                if plan.writes() {
                    context.supervisor.permit_change().await;
                }
                let must_finish =
                    plan.writes() || (context.row_limit.is_some() && plan.may_write(&session).await?);
                let copy = session
                    .client
                    .copy_out(&format!("COPY ({}\n) TO STDOUT (FORMAT binary)", query.text))
                    .await
                    .map_err(failure)?;
                let types: Vec<_> = query.columns.iter().map(|column| column.wire.clone()).collect();
                Ok((Box::pin(BinaryCopyOutStream::new(copy, &types)), query.columns, must_finish))
            };
            let (mut rows, columns, must_finish) = session.within(self.timeout, start).await?;
            session.busy.store(true, Relaxed);
            let names: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
            if *first_names.get_or_insert_with(|| names.clone()) != names {
                return Err(refuse(
                    "The partitions' columns differ in name or order. Name the columns in the query."
                        .to_owned(),
                ));
            }
            let mut batcher = Batcher::new(
                &name,
                names.into_iter().zip(columns.iter().map(|column| column.kind)).collect(),
            );
            (batcher.position, batcher.in_microseconds) = (position, true);
            while let Some(row) = self.timeout.next(&mut rows).await?.transpose().map_err(failure)? {
                if batcher.is_full() {
                    match batcher.has_passed(context.row_limit) {
                        true if must_finish => continue,
                        true => return batcher.send(&output, &context.meter).await,
                        false => batcher.send(&output, &context.meter).await?,
                    }
                }
                let (mut cells, mut bytes) = (Vec::with_capacity(columns.len()), 0);
                for (index, column) in columns.iter().enumerate() {
                    let value: Option<Raw> = row.try_get(index).map_err(failure)?;
                    bytes += value.as_ref().map_or(0, |raw| raw.0.len());
                    cells.push(column.cell(value));
                }
                batcher.push(&cells, bytes, UNREADABLE)?;
            }
            session.busy.store(false, Relaxed);
            position = batcher.position;
            if index + 1 == count {
                // Before the last rows go, so that no lock is held while a slow sink takes them.
                self.finish(session, &context).await?;
                return batcher.send(&output, &context.meter).await;
            }
            batcher.send(&output, &context.meter).await?;
        }
        Ok(())
    }

    async fn finish(&self, session: Session, context: &Context) -> Result<()> {
        if !session.within(self.timeout, effects::has_written(&session)).await? {
            return session.within(self.timeout, session.execute("COMMIT")).await;
        }
        context.supervisor.permit_change().await;
        // A deferred constraint must fail now, and not once the sink has committed.
        let ready = format!("SET CONSTRAINTS ALL IMMEDIATE; {}", locks::idle_limit(context));
        session.within(self.timeout, session.execute(&ready)).await?;
        leave_open(session, context, self.timeout, "COMMIT");
        Ok(())
    }
}

#[async_trait]
impl Source for PostgresSource {
    fn shape(&self) -> SourceShape {
        source_shape(self.table.as_ref().filter(|_| self.query.is_none()), self.partitioning.is_some())
    }

    fn must_finish(&self) -> bool {
        true
    }

    async fn plan(&self, context: &Context, most: usize) -> Result<Vec<Split>> {
        let session = Session::open(&self.server, context).await?;
        session.within(self.timeout, self.divide(&session, most)).await?.iter().map(Split::new).collect()
    }

    async fn read(&self, context: &Context, split: &Split) -> Result<Pieces> {
        let queries = split.parse()?;
        Ok(produce(|output| self.clone().read_all(context.clone(), queries, output)))
    }
}
