//! Uploads a blob as blocks, which no reader sees until their list is committed.

use base64::prelude::*;
use bytes::Bytes;
use crc_fast::CrcAlgorithm;
use futures::TryStreamExt;
use gristmill_connector_api::Result;
use gristmill_files::remote::{PartUploads, checksum, only_part};
use gristmill_files::store::{Content, Staged, Upload};
use gristmill_http::transport::Request;
use http::Method;
use uuid::Uuid;

use super::Client;
use crate::azure_storage::metadata::{content_headers, metadata_headers};

const FIRST_BLOCK_SIZE: usize = 4 << 20;
const ID_LENGTH: usize = 18;

pub(super) fn blocks(upload: &Upload, content: Content) -> Content {
    crate::azure_storage::blocks(upload, content, FIRST_BLOCK_SIZE)
}

/// The index, and then as much of the nonce as fits.
fn block_id(nonce: Uuid, index: usize, length: usize) -> String {
    let bytes = (index as u16).to_be_bytes().into_iter().chain(nonce.into_bytes().into_iter().cycle());
    BASE64_STANDARD.encode(bytes.take(length).collect::<Vec<u8>>())
}

/// Once the content has ended.
fn attribute_headers(upload: &Upload) -> Result<Vec<(String, String)>> {
    Ok([metadata_headers(upload)?, content_headers(upload, "x-ms-blob-")].concat())
}

impl Client {
    fn put_block(
        &self,
        upload: &Upload,
        id: String,
        body: Bytes,
    ) -> impl Future<Output = Result<()>> + use<> {
        let (http, path) = (self.0.clone(), upload.path.clone());
        async move {
            // The service keeps no MD5 of a blob that comes in blocks, so nothing else would find a damaged one.
            // Its CRC64 is that of NVMe, and takes a twentieth of an MD5's time.
            let crc = crc_fast::checksum(CrcAlgorithm::Crc64Nvme, &body);
            let check = [("x-ms-content-crc64", BASE64_STANDARD.encode(crc.to_le_bytes()))];
            let request =
                Request { body, ..Request::new(Method::PUT, &path, &[("comp", "block"), ("blockid", &id)]) };
            http.call(request.with(check)).await.map(drop)
        }
    }

    /// Uploads the first block, and gives the length of id that the blob accepts. All of a blob's
    /// ids must have one length, also those that another program's killed upload left behind.
    async fn put_first_block(&self, upload: &Upload, block: Bytes) -> Result<usize> {
        let put = |length| self.put_block(upload, block_id(upload.nonce, 0, length), block.clone());
        let refusal = match put(ID_LENGTH).await {
            Err(error) if error.code == "InvalidBlobOrBlock" => error,
            done => return done.map(|()| ID_LENGTH),
        };
        let query = [("comp", "blocklist"), ("blocklisttype", "all")];
        let list = self.0.call(Request::new(Method::GET, &upload.path, &query)).await?.body;
        let list = String::from_utf8_lossy(&list);
        let id = list
            .rsplit_once("<Name>")
            .and_then(|(_, rest)| BASE64_STANDARD.decode(rest.split('<').next()?).ok());
        let length = id.map(|id| id.len()).filter(|&length| length >= 2).ok_or(refusal)?;
        put(length).await.map(|()| length)
    }

    pub(super) async fn stage_blocks(&self, upload: &Upload, mut blocks: Content) -> Result<Staged> {
        let (mut count, mut size, mut id_length) = (0, 0, ID_LENGTH);
        // Metadata that does not fit is found before the blocks are sent.
        metadata_headers(upload)?;
        let mut sending = PartUploads::default();
        while let Some(block) = blocks.try_next().await? {
            size += block.len() as u64;
            if count == 0 {
                id_length = self.put_first_block(upload, block).await?;
            } else {
                sending
                    .start(
                        block.len(),
                        self.put_block(upload, block_id(upload.nonce, count, id_length), block),
                    )
                    .await?;
            }
            count += 1;
        }
        sending.finish().await?;
        Ok(Staged {
            headers: attribute_headers(upload)?,
            ..upload.staged(size, format!("[{count},{id_length}]"))
        })
    }

    pub(super) async fn commit_blocks(&self, staged: &Staged) -> Result<()> {
        let (count, id_length): (usize, usize) =
            gristmill_connector_api::Receipt(staged.ticket.clone()).parse()?;
        // "Latest" also finds a block that an earlier try has committed.
        let blocks: String = (0..count)
            .map(|index| format!("<Latest>{}</Latest>", block_id(staged.nonce, index, id_length)))
            .collect();
        let body =
            format!("<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>{blocks}</BlockList>").into();
        let committed = self
            .0
            .call(Request {
                body,
                headers: staged.headers.clone(),
                ..Request::new(Method::PUT, &staged.path, &[("comp", "blocklist")])
            })
            .await;
        committed.map(drop).map_err(|mut error| {
            if error.code == "InvalidBlockList" {
                error
                    .message
                    .push_str(" Something else wrote this blob meanwhile. Give each copy its own file name.");
            }
            error
        })
    }

    /// A blob of one block takes one request.
    pub(super) async fn put_blob(&self, upload: &Upload, content: Content) -> Result<u64> {
        let body = match only_part(blocks(upload, content)).await? {
            Ok(body) => body,
            Err(blocks) => {
                let staged = self.stage_blocks(upload, blocks).await?;
                return self.commit_blocks(&staged).await.map(|()| staged.size);
            }
        };
        self.put_whole(upload, body.clone(), None).await.map(|()| body.len() as u64)
    }

    pub(super) async fn put_whole(
        &self,
        upload: &Upload,
        body: Bytes,
        condition: Option<(&'static str, &'static str)>,
    ) -> Result<()> {
        let check = checksum(upload, &body).await?;
        let request = Request {
            body,
            headers: attribute_headers(upload)?,
            ..Request::new(Method::PUT, &upload.path, &[])
        };
        self.0
            .call(request.with([("x-ms-blob-type", "BlockBlob")]).with(check).with(condition))
            .await
            .map(drop)
    }
}
