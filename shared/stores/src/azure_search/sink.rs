//! Gathers documents into batches, and has several on their way.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use gristmill_connector_api::columns::{convert, reject_bare};
use gristmill_connector_api::{
    Context, Dataset, Delivery, Error, Incoming, Piece, Pieces, Receipt, Rejects, Result, Sink,
};
use gristmill_definitions::Properties;
use gristmill_rows::{Column, Conversion, InterimType, Rows};
use serde_json::{Map, Value};
use tokio::task::JoinSet;

use super::client::{Client, Service};
use super::document::{self, Document};
use super::index::{Field, scalar};

/// The service takes about 16 MB.
const BATCH_BYTES: usize = 8 << 20;
const BATCHES_IN_FLIGHT: usize = 4;

pub(super) struct SearchSink {
    service: Service,
    index: String,
    action: &'static str,
    batch_size: usize,
    /// The columns' names, where a mapping says them.
    mapped: Option<Vec<String>>,
    conversion: Conversion,
}

impl SearchSink {
    pub fn from_settings(dataset: &Dataset, sink: &Properties, incoming: &Incoming) -> Self {
        let index = dataset.type_properties.text("indexName").unwrap_or_default();
        if !index.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            dataset
                .type_properties
                .invalid("indexName", "An index is named with letters, digits, '-' and '_'.");
        }
        Self {
            service: Service::from_settings(&dataset.linked_service),
            index,
            action: sink
                .choice("writeBehavior", &[("Merge", "mergeOrUpload"), ("Upload", "upload")])
                .unwrap_or_default(),
            batch_size: sink.number("writeBatchSize").unwrap_or(1),
            mapped: incoming
                .mapped
                .as_ref()
                .map(|pairs| pairs.iter().map(|(_, name)| name.clone()).collect()),
            conversion: incoming.conversion.clone(),
        }
    }
}

/// One call of `write`.
struct Writing<'a> {
    sink: &'a SearchSink,
    client: Arc<Client>,
    context: &'a Context,
    rejects: &'a Rejects,
    batch: Vec<Document>,
    bytes: usize,
    /// Those of the batch and of the ones in flight. Each gives its own back.
    keys: HashSet<String>,
    in_flight: JoinSet<Result<Vec<String>>>,
}

impl Writing<'_> {
    async fn add_rows(&mut self, rows: &Rows, fields: &[Field]) -> Result<()> {
        let columns = Column::of(&rows.batch)?;
        'rows: for row in 0..rows.len() {
            let (mut key, mut members) =
                (String::new(), Map::from_iter([("@search.action".to_owned(), self.sink.action.into())]));
            for (column, field) in columns.iter().zip(fields) {
                let cell = column.cell(row);
                let value = match field.key {
                    Some(true) => {
                        document::key(cell).inspect(|own| key.clone_from(own)).map(|own| Some(own.into()))
                    }
                    _ => document::value(cell, field, &self.sink.conversion),
                };
                match value {
                    Ok(value) => members.extend(value.map(|value| (field.name.clone(), value))),
                    Err(cause) => {
                        self.rejects
                            .reject(rows.reject(row, Some(column.name()), "InvalidDocument", cause))
                            .await?;
                        continue 'rows;
                    }
                }
            }
            self.add(Document { key, json: Value::from(members).to_string(), row: rows.slice(row, 1) })
                .await?;
        }
        Ok(())
    }

    async fn add(&mut self, document: Document) -> Result<()> {
        // The service orders neither a batch's documents nor batches, so a key waits for its predecessor.
        let is_repeated = self.keys.contains(&document.key);
        if is_repeated || self.bytes + document.json.len() > BATCH_BYTES {
            self.send().await?;
        }
        while self.keys.contains(&document.key) {
            self.settle_one().await?;
        }
        self.keys.insert(document.key.clone());
        self.bytes += document.json.len() + 1;
        self.batch.push(document);
        if self.batch.len() == self.sink.batch_size { self.send().await } else { Ok(()) }
    }

    async fn send(&mut self) -> Result<()> {
        if self.batch.is_empty() {
            return Ok(());
        } else if self.in_flight.len() == BATCHES_IN_FLIGHT {
            self.settle_one().await?;
        }
        let (client, index, meter, rejects) =
            (self.client.clone(), self.sink.index.clone(), self.context.meter.clone(), self.rejects.clone());
        let documents = std::mem::take(&mut self.batch);
        self.bytes = 0;
        self.in_flight.spawn(async move {
            let keys = documents.iter().map(|document| document.key.clone()).collect();
            client.store(&index, documents, &meter, &rejects).await.map(|()| keys)
        });
        Ok(())
    }

    async fn settle_one(&mut self) -> Result<()> {
        let settled = self
            .in_flight
            .join_next()
            .await
            .ok_or_else(|| Error::system("InternalError", "A batch was lost. Please report it."))?;
        settled??.iter().for_each(|key| _ = self.keys.remove(key));
        Ok(())
    }

    async fn run(&mut self, mut pieces: Pieces) -> Result<()> {
        let index = self.client.index(&self.sink.index).await?;
        while let Some(piece) = pieces.try_next().await? {
            let Piece::Rows(rows) = piece else { continue };
            if reject_bare(&rows, self.rejects).await? {
                continue;
            }
            let fields =
                index.fields_for(&Column::of(&rows.batch)?.iter().map(Column::name).collect::<Vec<_>>())?;
            let kinds: Vec<_> =
                fields.iter().map(|field| scalar(&field.kind).unwrap_or(InterimType::String)).collect();
            for rows in
                &convert(&self.sink.conversion, rows, &kinds, &self.context.meter, self.rejects).await?
            {
                self.add_rows(rows, &fields).await?;
            }
        }
        self.send().await?;
        while !self.in_flight.is_empty() {
            self.settle_one().await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Sink for SearchSink {
    /// Of two rows with one key, the later must win.
    fn needs_one_stream(&self) -> bool {
        true
    }

    fn writes_files(&self) -> bool {
        false
    }

    fn converts_text(&self) -> bool {
        true
    }

    async fn prepare(&self, context: &Context) -> Result<()> {
        let index = self.service.connect(context).await?.index(&self.index).await?;
        self.mapped.iter().try_for_each(|names| {
            index.fields_for(&names.iter().map(String::as_str).collect::<Vec<_>>()).map(drop)
        })
    }

    async fn write(&self, context: &Context, delivery: &Delivery, pieces: Pieces) -> Result<Receipt> {
        let client = Arc::new(self.service.connect(context).await?);
        let (rejects, keys, in_flight) = (&delivery.rejects, HashSet::new(), JoinSet::new());
        let mut writing =
            Writing { sink: self, client, context, rejects, batch: Vec::new(), bytes: 0, keys, in_flight };
        let result = writing.run(pieces).await;
        // After a failure, what is in flight gets a moment to land, so that the count is right.
        let landing = async { while writing.in_flight.join_next().await.is_some() {} };
        tokio::time::timeout(std::time::Duration::from_secs(5), landing).await.ok();
        result.map(|()| Receipt::default())
    }
}
