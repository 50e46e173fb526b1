//! The writer's loop, against a table in memory that has each kind of transaction.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::StreamExt;
use gristmill_connector_api::{Context, Delivery, Error, Piece, Rejects, Result, Sink, checked};
use gristmill_credentials::Access;
use gristmill_definitions::Document;
use gristmill_rows::{Cell, Column, InterimType, RowsBuilder, Unit};

use super::*;
use crate::{Database, Timeout};

/// It refuses negative numbers.
#[derive(Clone)]
struct Table {
    transactions: Transactions,
    committed: Arc<Mutex<Vec<i64>>>,
}

/// The numbers in the open transaction.
struct Open(Vec<i64>);

#[async_trait]
impl Session for Open {
    async fn run(&mut self, _: &str) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl Database for Table {
    type Session = Open;

    async fn open(&self, _: &Context) -> Result<Open> {
        Ok(Open(Vec::new()))
    }
}

#[async_trait]
impl SinkDialect for Table {
    type Loader = Self;

    fn transactions(&self, _: &SinkSettings) -> Transactions {
        self.transactions
    }

    async fn columns(&self, _: &mut Open) -> Result<Option<Vec<ColumnType>>> {
        Ok(None)
    }

    async fn change_table(&self, _: &mut Open, change: &TableChange) -> Result<()> {
        panic!("no setting asks for {change:?}")
    }

    async fn loader(
        &self,
        _: &mut Open,
        _: &Context,
        _: u32,
        _: &SinkSettings,
        _: &[Column<'_>],
    ) -> Result<Self> {
        Ok(self.clone())
    }
}

fn check(numbers: &[i64]) -> Result<(), Failure> {
    match numbers.iter().any(|number| *number < 0) {
        true => Err(Failure::Refused(Refusal::of_value(0, "It is negative."))),
        false => Ok(()),
    }
}

#[async_trait]
impl Loader for Table {
    type Session = Open;
    type Records = Vec<i64>;

    fn kinds(&self) -> &[InterimType] {
        &[InterimType::Int64]
    }

    fn encode(&self, incoming: &[Column], rows: usize, _: usize) -> Encoded<Vec<i64>> {
        let records = (0..rows).map(|row| incoming[0].cell(row).text().parse().unwrap()).collect();
        Encoded { records, rows: (0..rows).collect(), refused: Vec::new() }
    }

    async fn begin(&self, open: &mut Open) -> Result<()> {
        assert_eq!(open.0, [0; 0]);
        Ok(())
    }

    async fn load(
        &self,
        open: &mut Open,
        records: &Self::Records,
        range: Range<usize>,
    ) -> Result<usize, Failure> {
        if !self.transactions.commits_each_load {
            check(&records[range.clone()])?;
        }
        open.0.extend(&records[range]);
        Ok(0)
    }

    async fn commit(&self, open: &mut Open) -> Result<(), Failure> {
        check(&open.0)?;
        assert!(open.0.len() <= self.transactions.most_rows.unwrap_or(usize::MAX));
        self.committed.lock().unwrap().append(&mut open.0);
        Ok(())
    }

    async fn try_commit(&self, open: &mut Open) -> Result<(), Failure> {
        check(&open.0)
    }

    async fn roll_back(&self, open: &mut Open) -> Result<()> {
        if self.transactions.rollback == Rollback::Transaction {
            open.0.clear();
        }
        Ok(())
    }
}

/// Writes `numbers` in batches of seven, and gives what was committed.
async fn write(transactions: Transactions, numbers: &[i64], rejects: Rejects) -> (Vec<i64>, Option<Error>) {
    let batch = |numbers: &[i64]| {
        let mut builder = RowsBuilder::new();
        for number in numbers {
            builder.push("n", Cell::Int64(*number)).unwrap();
            builder.end_row(number.unsigned_abs());
        }
        Ok(Piece::Rows(builder.finish("numbers", Unit::Row).unwrap()))
    };
    let pieces = futures::stream::iter(numbers.chunks(7).map(batch).collect::<Vec<_>>()).boxed();
    let document = Document::new("sink", serde_json::json!({}));
    let timeout = checked(|inspection| {
        Some(Timeout::from_settings(inspection.open(&document).describe(&[SETTINGS]), "writeBatchTimeout"))
    });
    let settings = SinkSettings {
        rules: Default::default(),
        pre_copy_script: None,
        table: String::new(),
        creates_table: false,
        is_table_expected: false,
        adds_columns: false,
        widens_types: false,
        types_vary: false,
        hint: Default::default(),
        upsert: None,
        batch_size: None,
        timeout: timeout.unwrap(),
        conversion: Default::default(),
        columns_vary: false,
    };
    let (table, context) =
        (Table { transactions, committed: Arc::default() }, Context::new(Arc::new(Access::unrestricted())));
    let delivery = Delivery { instance: Default::default(), split: 0, nonce: Default::default(), rejects };
    let error = SqlSink::new(table.clone(), settings).write(&context, &delivery, pieces).await.err();
    let committed = table.committed.lock().unwrap().clone();
    assert_eq!(context.meter.counts().rows, committed.len() as u64);
    (committed, error)
}

#[tokio::test]
async fn wherever_a_bad_row_is_it_alone_is_skipped_or_it_is_named() {
    let kinds = [(Rollback::Load, false), (Rollback::Transaction, false), (Rollback::Transaction, true)];
    for (rollback, commits_each_load) in kinds {
        for (most_rows, bad) in
            [None, Some(1), Some(5), Some(10)].iter().flat_map(|most| (1..=20).map(|bad| (*most, bad)))
        {
            let transactions =
                Transactions { most_rows, commits_each_load, outlasts_loader: false, rollback };
            let numbers: Vec<i64> =
                (1..=20).map(|number| if number == bad { -number } else { number }).collect();
            let good: Vec<i64> = (1..=20).filter(|number| *number != bad).collect();

            let (log, mut skipped) = tokio::sync::mpsc::channel(20);
            assert_eq!(write(transactions, &numbers, Rejects::Skip(log)).await, (good.clone(), None));
            assert_eq!(skipped.recv().await.unwrap().error.place.position, bad.unsigned_abs());

            let (committed, error) = write(transactions, &numbers, Rejects::Fail).await;
            assert_eq!(
                error.unwrap().to_string(),
                format!("numbers, row {bad}, column 'n': It is negative. The value is '-{bad}'.")
            );
            assert!(good[..bad as usize - 1].starts_with(&committed), "{transactions:?}");
            if let (Some(most), false) = (most_rows, commits_each_load) {
                assert_eq!(committed.len(), (bad as usize - 1) / most * most, "{transactions:?}");
            }
        }
    }
}
