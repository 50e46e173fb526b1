//! Asks Ballista's Flight service for shuffle files.
//!
//! Ballista's own client can send no token, and holds each file whole in memory.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow_flight::Ticket;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::flight_service_client::FlightServiceClient;
use ballista_core::execution_plans::ShuffleReaderExec;
use ballista_core::serde::protobuf;
use ballista_core::serde::scheduler::{Action, PartitionLocation, ShuffleFileKind};
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, stream};
use gristmill_proto::{Connection, LARGEST_MESSAGE};
use itertools::Itertools;
use prost::Message;
use tower::BoxError;

use super::codec::external;
use super::task::Task;

/// One partition of an earlier stage, of which each of that stage's tasks has a part.
#[derive(Debug)]
struct Partition {
    schema: SchemaRef,
    files: Vec<(PartitionLocation, Connection)>,
}

/// The id of the executor that has them.
#[derive(Debug, thiserror::Error)]
#[error("Another transformer's shuffle files are out of reach: {1}")]
pub(super) struct Unreachable(pub String, pub BoxError);

/// When Ballista 55 rolls a stage back, it runs all the stage's tasks again and under the same ids, yet keeps the
/// files of those that had succeeded. So our id is new each time, and says which `partition` of the input it is for.
pub(super) fn file_id(partition: usize, serial: u32) -> usize {
    partition << 32 | serial as usize
}

fn partition_of(location: &PartitionLocation) -> Option<u64> {
    location.file_id.map(|id| id >> 32)
}

/// A node that takes the place of `reader`.
pub(super) fn fetching(reader: &ShuffleReaderExec, task: &Task) -> Result<Arc<dyn ExecutionPlan>> {
    let mut partitions = Vec::new();
    for locations in &reader.partition {
        let (mut connections, mut files) = (HashMap::new(), Vec::new());
        for location in locations.iter().rev().unique_by(|own| partition_of(own)) {
            let address = &location.executor_meta.host;
            let connection = match connections.entry(address) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(task.link.peers.connect(address, &task.link.scheduler.pass).map_err(external)?)
                }
            };
            files.push((location.clone(), connection.clone()));
        }
        partitions.push(Arc::new(Partition { schema: reader.schema(), files }) as _);
    }
    Ok(Arc::new(StreamingTableExec::try_new(reader.schema(), partitions, None, None, false, None)?))
}

fn fetch((location, connection): (PartitionLocation, Connection)) -> impl Stream<Item = Result<RecordBatch>> {
    let (id, executor) = (location.partition_id.clone(), location.executor_meta.id.clone());
    let (stage, partition) = (id.stage_id, id.partition_id);
    let rows = u64::try_from(Into::<protobuf::PartitionStats>::into(location.partition_stats).num_rows).ok();
    let opening = async move {
        let action = TryInto::<protobuf::Action>::try_into(Action::FetchPartition {
            job_id: id.job_id,
            stage_id: stage,
            partition_id: partition,
            host: String::new(),
            port: 0,
            file_id: location.file_id,
            layout: location.layout(),
            file_kind: ShuffleFileKind::Data,
            byte_ranges: Vec::new(),
        })?;
        let mut client = FlightServiceClient::new(connection).max_decoding_message_size(LARGEST_MESSAGE);
        let messages = client.do_get(Ticket::new(action.encode_to_vec())).await?.into_inner();
        let batches = FlightRecordBatchStream::new_from_flight_data(messages.err_into());
        // The service ends its stream without an error if it cannot read the rest of a file.
        Ok::<_, BoxError>(stream::try_unfold((batches, 0), move |(mut batches, seen)| async move {
            match batches.try_next().await? {
                Some(batch) => Ok(Some((batch.clone(), (batches, seen + batch.num_rows() as u64)))),
                None if rows.is_some_and(|rows| rows != seen) => {
                    Err(BoxError::from("A shuffle file has lost rows."))
                }
                None => Ok(None),
            }
        }))
    };
    let lost = move |cause| external(Unreachable(executor.clone(), cause));
    opening.try_flatten_stream().map_err(lost)
}

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        // The writer's plan, once decoded, may differ in which columns it knows to have no nulls.
        let schema = self.schema.clone();
        let conformed = move |batch: Result<RecordBatch>| {
            let (_, columns, rows) = batch?.into_parts();
            Ok(RecordBatch::try_new_with_options(
                schema.clone(),
                columns,
                &RecordBatchOptions::new().with_row_count(Some(rows)),
            )?)
        };
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            stream::iter(self.files.clone()).flat_map(fetch).map(conformed),
        ))
    }
}
