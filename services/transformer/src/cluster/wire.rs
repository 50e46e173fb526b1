//! Batches and failures between transformers.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use gristmill_connector_api::{Error, Result};
use gristmill_proto::v1::IpcBatch;
use gristmill_rows::{BatchDecoder, BatchEncoder};
use tonic::Status;

pub(crate) fn encode(batch: &RecordBatch) -> Result<IpcBatch> {
    let (schema, rows) = BatchEncoder::default().encode(batch)?;
    Ok(IpcBatch { schema: schema.unwrap_or_default().into(), rows: rows.into() })
}

pub(crate) fn decode(batch: IpcBatch) -> Result<RecordBatch> {
    let mut decoder = BatchDecoder::default();
    decoder.change_schema(batch.schema)?;
    Ok(decoder.decode(batch.rows)?)
}

pub(crate) fn encode_schema(schema: SchemaRef) -> Result<IpcBatch> {
    encode(&RecordBatch::new_empty(schema))
}

pub(crate) fn decode_schema(batch: Option<IpcBatch>) -> Result<SchemaRef> {
    Ok(decode(batch.unwrap_or_default())?.schema())
}

pub(super) fn broken(status: Status) -> Error {
    Error::transient(
        "TransformerUnreachable",
        format!("A call to the flow's transformer has failed: {}.", status.message()),
    )
}

pub(super) fn cut_short() -> Status {
    Status::aborted("its stream has no closing message")
}
