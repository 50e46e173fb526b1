//! Writes rows as transactions, many at once.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use gristmill_connector_api::{
    Backoff, Context, Delivery, Gives, Incoming, Meter, Piece, Pieces, Receipt, Rejects, Result, Sink,
};
use gristmill_definitions::{Properties, same_name};
use gristmill_rows::{RejectedRow, RowError, Rows};
use tokio::task::JoinSet;
use tokio::time::Instant;
use uuid::Uuid;

use super::Table;
use super::batcher::{Batcher, Transaction};
use super::encode::{Encoder, Keys, PARTITION_SETTING, ROW_SETTING, key_flaw};
use super::transaction::Refusal;
use super::transport::Transport;

const MOST_IN_FLIGHT: usize = 16;
const MOST_BYTES_IN_FLIGHT: usize = 24 << 20;

pub(super) struct TableSink {
    table: Table,
    keys: Keys,
    replace: bool,
    batch_size: usize,
    batch_timeout: Duration,
    fixed_schema: bool,
    allows_truncation: bool,
}

/// A key's column, which is named as it is after mapping.
fn key_column(settings: &Properties, setting: &str, incoming: &Incoming) -> Option<String> {
    let name = settings.nonempty_text(setting)?;
    if let Some(mapped) =
        incoming.mapped.as_ref().filter(|mapped| !mapped.iter().any(|(_, to)| same_name(to, &name)))
    {
        let cause = match mapped.iter().find(|(from, _)| same_name(from, &name)) {
            Some((_, to)) => format!(
                "'{name}' is the column's name before mapping, and '{setting}' needs its name after: '{to}'."
            ),
            None => format!("The mapping gives no column '{name}'."),
        };
        let names: Vec<&str> = mapped.iter().map(|(_, to)| to.as_str()).collect();
        settings.invalid(setting, format!("{cause} The mapped names are: {}.", names.join(", ")));
    }
    Some(name)
}

impl TableSink {
    pub fn from_settings(table: Table, settings: &Properties, incoming: &Incoming) -> Self {
        const DEFAULT: &str = "azureTableDefaultPartitionKeyValue";
        let keys = Keys {
            partition_column: key_column(settings, PARTITION_SETTING, incoming),
            default_partition: settings.nonempty_text(DEFAULT),
            row_column: key_column(settings, ROW_SETTING, incoming),
        };
        if let Some(cause) = keys.default_partition.as_deref().and_then(key_flaw) {
            settings.invalid(DEFAULT, format!("This partition key {cause}. Change it."));
        }
        let replace =
            settings.choice("azureTableInsertType", &[("merge", false), ("replace", true)]) == Some(true);
        Self {
            table,
            // A generated key is new, or else is this row's own from an earlier attempt.
            replace: replace || keys.row_column.is_none(),
            keys,
            batch_size: settings.number("writeBatchSize").unwrap_or(1),
            batch_timeout: settings.timespan("writeBatchTimeout").unwrap_or_default(),
            fixed_schema: matches!(incoming.shape.gives, Gives::Rows(rows) if rows.fixed_schema),
            allows_truncation: incoming.conversion.allows_truncation(),
        }
    }
}

/// What sending a transaction needs.
#[derive(Clone)]
struct TransactionSender {
    transport: Arc<Transport>,
    replace: bool,
    meter: Arc<Meter>,
    rejects: Rejects,
    /// How many may be in flight. It halves when the service is busy, and grows back by one.
    window: Arc<AtomicUsize>,
}

impl TransactionSender {
    async fn send(self, mut transaction: Transaction) -> Result<Transaction> {
        let resize = |change: fn(usize) -> usize| {
            self.window.store(change(self.window.load(Relaxed)).clamp(1, MOST_IN_FLIGHT), Relaxed)
        };
        loop {
            let entities = &mut transaction.entities;
            let once = || async {
                match self.transport.upsert(entities, self.replace).await {
                    Ok(()) => Ok(None),
                    Err(Refusal { error, entity: Some(index) }) if index < entities.len() => {
                        Ok(Some((index, error)))
                    }
                    Err(Refusal { error, .. }) => {
                        resize(|window| window / 2);
                        Err(error)
                    }
                }
            };
            // One refused entity undoes the whole transaction, so the others go again.
            let Some((index, error)) = Backoff::STORE.run(once).await? else {
                resize(|window| window + 1);
                self.meter.add_rows(entities.len() as u64);
                self.meter.add_bytes(entities.iter().map(|entity| entity.json.len() as u64).sum());
                return Ok(transaction);
            };
            let entity = entities.remove(index);
            let error = RowError { code: error.code, message: error.message, place: entity.place };
            self.rejects
                .reject(RejectedRow { error, data: String::from_utf8_lossy(&entity.json).into_owned() })
                .await?;
        }
    }
}

/// One call of `write`.
struct Writing<'a> {
    sink: &'a TableSink,
    delivery: &'a Delivery,
    sender: TransactionSender,
    batcher: Batcher,
    in_flight: JoinSet<Result<Transaction>>,
    keys_in_flight: HashSet<u64>,
    bytes_in_flight: usize,
    rows_seen: u64,
}

impl Writing<'_> {
    async fn run(&mut self, mut pieces: Pieces) -> Result<()> {
        let mut ended = false;
        loop {
            self.dispatch();
            let due = self.batcher.oldest().and_then(|since| since.checked_add(self.sink.batch_timeout));
            tokio::select! {
                Some(sent) = self.in_flight.join_next() => {
                    let transaction = sent??;
                    self.bytes_in_flight -= transaction.bytes;
                    transaction.keys.iter().for_each(|key| _ = self.keys_in_flight.remove(key));
                }
                piece = pieces.try_next(), if !ended && self.batcher.ready.is_empty() => match piece? {
                    Some(Piece::Rows(rows)) => self.take(&rows).await?,
                    Some(_) => {}
                    None => {
                        ended = true;
                        while self.batcher.close_oldest() {}
                    }
                },
                () = tokio::time::sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                    self.batcher.close_oldest();
                }
                else => return Ok(()),
            }
        }
    }

    /// Transactions start in order, and one that shares an entity with another in flight waits
    /// for it, so that rows with the same keys apply in the source's order.
    fn dispatch(&mut self) {
        while self.in_flight.len() < self.sender.window.load(Relaxed)
            && self.bytes_in_flight < MOST_BYTES_IN_FLIGHT
        {
            let Some(transaction) =
                self.batcher.ready.pop_front_if(|next| next.keys.is_disjoint(&self.keys_in_flight))
            else {
                return;
            };
            self.keys_in_flight.extend(&transaction.keys);
            self.bytes_in_flight += transaction.bytes;
            self.in_flight.spawn(self.sender.clone().send(transaction));
        }
    }

    async fn take(&mut self, rows: &Rows) -> Result<()> {
        let Delivery { instance, split, rejects, .. } = self.delivery;
        let encoder = Encoder::new(
            rows,
            &self.sink.keys,
            self.sink.fixed_schema,
            self.sink.allows_truncation,
            &self.sender.meter,
        )?;
        for row in 0..rows.len() {
            self.rows_seen += 1;
            match encoder
                .entity(row, || Uuid::new_v5(instance, format!("{split}/{}", self.rows_seen).as_bytes()))
            {
                Ok(entity) => self.batcher.push(entity),
                Err(rejected) => rejects.reject(*rejected).await?,
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Sink for TableSink {
    /// Rows that bring their own keys may repeat them, and then the last must win.
    fn needs_one_stream(&self) -> bool {
        self.keys.row_column.is_some()
    }

    fn writes_files(&self) -> bool {
        false
    }

    async fn prepare(&self, context: &Context) -> Result<()> {
        self.table.connect(context).await?.create_if_missing().await
    }

    async fn write(&self, context: &Context, delivery: &Delivery, pieces: Pieces) -> Result<Receipt> {
        let sender = TransactionSender {
            transport: self.table.connect(context).await?.transport,
            replace: self.replace,
            meter: context.meter.clone(),
            rejects: delivery.rejects.clone(),
            window: Arc::new(MOST_IN_FLIGHT.into()),
        };
        let mut writing = Writing {
            sink: self,
            delivery,
            sender,
            batcher: Batcher::new(self.batch_size),
            in_flight: JoinSet::new(),
            keys_in_flight: HashSet::new(),
            bytes_in_flight: 0,
            rows_seen: 0,
        };
        let result = writing.run(pieces).await;
        // After a failure, what is in flight gets a moment to land, so that the count is right.
        let landing = async { while writing.in_flight.join_next().await.is_some() {} };
        tokio::time::timeout(Duration::from_secs(5), landing).await.ok();
        result.map(|()| Receipt::default())
    }
}
