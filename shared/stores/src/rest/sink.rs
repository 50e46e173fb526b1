//! Sends records as JSON arrays, one request at a time.

use std::io::Write;

use async_trait::async_trait;
use futures::TryStreamExt;
use gristmill_connector_api::{
    Context, Dataset, Delivery, Error, Piece, Pieces, Receipt, Repeatable, Result, Sink,
};
use gristmill_definitions::Properties;
use gristmill_http::call::{Call, Session};
use http::Method;

use super::Resource;

/// A batch is sent early once it has this many bytes.
const LARGEST_BATCH: usize = 32 << 20;

pub(super) struct RestSink {
    resource: Resource,
    batch_size: usize,
    gzips: bool,
}

impl RestSink {
    pub fn from_settings(dataset: &Dataset, settings: &Properties) -> Self {
        // A dataset may serve a source too.
        dataset.type_properties.accept(&["paginationRules"]);
        let mut resource =
            Resource::from_settings(dataset, settings, &[Method::POST, Method::PUT, Method::PATCH]);
        let gzips =
            settings.choice("httpCompressionType", &[("none", false), ("gzip", true)]).unwrap_or(false);
        if gzips {
            resource.call.set_header("content-encoding", "gzip");
        }
        Self { resource, batch_size: settings.number("writeBatchSize").unwrap_or(1), gzips }
    }

    async fn send(&self, session: &Session, context: &Context, records: Vec<String>) -> Result<()> {
        let mut body = format!("[{}]", records.join(",")).into_bytes();
        if self.gzips {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
            let packing =
                tokio::task::spawn_blocking(move || encoder.write_all(&body).and_then(|()| encoder.finish()));
            body = packing.await?.map_err(|error| Error::system("InternalError", error.to_string()))?;
        }
        if context.meter.counts().rows > 0 {
            tokio::time::sleep(self.resource.interval).await;
        }
        let size = body.len() as u64;
        let call = Call { body: Some(body.into()), ..self.resource.call.clone() };
        session.retrying(&call, |_| std::future::ready(Ok(()))).await?;
        context.meter.add_rows(records.len() as u64);
        context.meter.add_bytes(size);
        Ok(())
    }
}

#[async_trait]
impl Sink for RestSink {
    fn needs_one_stream(&self) -> bool {
        true
    }

    fn writes_files(&self) -> bool {
        false
    }

    fn repeatable(&self) -> Repeatable {
        Repeatable { prepare: true, write: false }
    }

    async fn prepare(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    async fn write(&self, context: &Context, _: &Delivery, mut pieces: Pieces) -> Result<Receipt> {
        let (session, mut records, mut bytes) = (self.resource.endpoint.open(context).await?, Vec::new(), 0);
        while let Some(piece) = pieces.try_next().await? {
            let Piece::Rows(rows) = piece else { continue };
            for record in (0..rows.len()).map(|row| rows.to_json(row).to_string()) {
                bytes += record.len();
                records.push(record);
                if records.len() == self.batch_size || bytes >= LARGEST_BATCH {
                    bytes = 0;
                    self.send(&session, context, std::mem::take(&mut records)).await?;
                }
            }
        }
        if !records.is_empty() {
            self.send(&session, context, records).await?;
        }
        Ok(Receipt::default())
    }
}
