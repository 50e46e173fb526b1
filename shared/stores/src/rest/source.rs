//! Reads page after page. An answer that is an object is one record, and an array has one for each item.

use std::io::Read;
use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{
    Context, Dataset, Error, FileHeader, Meter, Piece, Pieces, Result, Source, SourceShape, Split, produce,
};
use gristmill_definitions::Properties;
use gristmill_files::blocking::{BlockingHandle, cancelled};
use gristmill_formats::{Input, RandomAccess, ReadFormat, ReadRequest};
use gristmill_http::call::{Download, charset, headers_as_json};
use gristmill_rows::{Cell, Column, ColumnBuilder, InterimType, Rows, assemble};
use http::{Method, StatusCode};
use serde_json::Value;
use tokio::sync::mpsc::Sender;

use super::Resource;
use super::pagination::{Page, Rules};
use super::progress::{Content, Progress, RowlessPages, Verdict};

#[derive(Clone)]
pub(super) struct RestSource {
    resource: Resource,
    rules: Rules,
}

/// Gives a page's records to `take`. It blocks.
fn read_records(
    page: Arc<Download>,
    number: u64,
    meter: &Meter,
    collection: Option<&[String]>,
    mut take: impl FnMut(Rows) -> Result<()>,
) -> Result<()> {
    let (name, is_gzipped) = (format!("page {number}"), page.header("content-encoding") == Some("gzip"));
    let header = FileHeader { path: name.clone(), size: None, modified: None };
    let request = ReadRequest { collection, ..ReadRequest::new(&name, meter) };
    ReadFormat::json(charset(&page.headers), is_gzipped).read(
        Input::Ranges(page),
        header,
        &request,
        &mut |piece| match piece {
            Piece::Rows(rows) => take(rows),
            // Skipping a page would lose all its records, and the pages after it.
            Piece::Rejected(rows) => rows.into_iter().next().map_or(Ok(()), |row| Err(row.error.into())),
            _ => Ok(()),
        },
    )
}

/// Whether the page's JSON is an array. It blocks.
fn is_array(page: &Download) -> Result<bool> {
    let mut start = page.read_at(0..64 << 10)?.to_vec();
    if page.header("content-encoding") == Some("gzip") {
        // Reading the records reports any damage.
        let packed = std::mem::take(&mut start);
        flate2::read::GzDecoder::new(&packed[..]).take(64 << 10).read_to_end(&mut start).ok();
    }
    Ok(start.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'['))
}

fn repetition(page: u64, earlier: u64) -> Error {
    let message = format!(
        "Page {page} has the same rows as page {earlier}, so they would be copied twice, and the pages might never end. Check that 'paginationRules' set what the server reads, and that an 'EndCondition' stops at the last page. If pages may be alike, copy each by itself in a ForEach."
    );
    Error::user("EndlessPagination", message)
}

impl RestSource {
    pub fn from_settings(dataset: &Dataset, settings: &Properties) -> Self {
        let resource = Resource::from_settings(dataset, settings, &[Method::GET, Method::POST]);
        let owner = if dataset.type_properties.has("paginationRules") && !settings.has("paginationRules") {
            &dataset.type_properties
        } else {
            settings
        };
        Self { resource, rules: Rules::from_settings(&owner.object("paginationRules")) }
    }

    /// What the page holds, and its body, which is empty unless the rules read it. Its records also go
    /// to any `output`.
    async fn summarize(
        &self,
        page: Arc<Download>,
        number: u64,
        context: &Context,
        output: Option<Sender<Piece>>,
    ) -> Result<(Content, Value)> {
        let (meter, reads_body) = (context.meter.clone(), self.rules.reads_body());
        let output = output.map(|sender| Output::new(sender, &page, context));
        BlockingHandle::run(move |runtime| {
            let (mut content, mut items, is_array) = (Content::default(), Vec::new(), is_array(&page)?);
            read_records(page, number, &meter, None, |rows| {
                for documents in Column::of(&rows.batch)? {
                    for row in 0..rows.len() {
                        if let Cell::Json(record) = documents.cell(row) {
                            content.add(record, is_array);
                        }
                    }
                }
                items.extend((0..rows.len()).filter(|_| reads_body).map(|row| rows.to_json(row)));
                output.as_ref().map_or(Ok(()), |output| output.send(&runtime, rows))
            })?;
            Ok((content, if is_array || items.len() != 1 { items.into() } else { items.remove(0) }))
        })
        .await
    }

    async fn read_pages(self, context: Context, output: Sender<Piece>) -> Result<()> {
        let (Resource { endpoint, call: first, interval }, rules) = (&self.resource, &self.rules);
        let session = endpoint.open(&context).await?;
        let (mut next, mut progress) = (rules.request(first, 0, None), Progress::default());
        let (mut rowless, mut is_same_call) = (RowlessPages::default(), false);
        while let Some(call) = next.take() {
            if rules.most_requests == Some(progress.pages) {
                let most = progress.pages;
                context
                    .meter
                    .warn(format!("There are more pages than the {most} that 'MaxRequestNumber' allows."));
                break;
            } else if progress.pages > 0 {
                tokio::time::sleep(*interval).await;
            }
            let (page, number) = (Arc::new(session.download(&call).await?), progress.pages + 1);
            context.meter.add_bytes(page.size());
            // A later page is judged before its rows go on, since a sink may keep what it has been given.
            // A collection is divided, which the page's summary must not be.
            let is_sent_at_once = number == 1 && context.collection.is_none();
            let at_once = is_sent_at_once.then(|| output.clone());
            let (content, body) = self.summarize(page.clone(), number, &context, at_once).await?;
            let is_resent = progress.has_sent(&call);
            let verdict = progress.judge(content, is_resent);
            match verdict {
                // Some servers give their last page as its own next.
                Verdict::Repeats(earlier)
                    if earlier + 1 == number && is_same_call && rules.follows_next() =>
                {
                    break;
                }
                Verdict::Repeats(earlier) => return Err(repetition(number, earlier)),
                Verdict::EmptyAgain if is_resent => {}
                _ if is_sent_at_once => {}
                _ => {
                    let output = Output::new(output.clone(), &page, &context);
                    let (page, context) = (page.clone(), context.clone());
                    BlockingHandle::run(move |runtime| {
                        let (meter, collection) = (&context.meter, context.collection.as_deref());
                        read_records(page, number, meter, collection, |rows| output.send(&runtime, rows))
                    })
                    .await?;
                }
            }
            if page.status == StatusCode::NO_CONTENT {
                break;
            }
            let answer = Page { url: &page.url, headers: &page.headers, body: &body };
            next = rules.request(first, number, Some(&answer));
            if next.is_none()
                && number == 1
                && rules.most_requests != Some(1)
                && let Some(message) = rules.likely_mistake(&answer, progress.rows_path())
            {
                return Err(Error::user("InvalidPaginationRule", message));
            }
            is_same_call = next.as_ref() == Some(&call);
            // An empty page with a new link is no sign of the end: a server may filter each page.
            rowless =
                if is_resent || rules.counts() { rowless.after(verdict) } else { RowlessPages::default() };
            if next.is_some() && rowless.is_the_end(rules)? {
                break;
            }
        }
        Ok(())
    }
}

/// Where the records of one page go.
struct Output {
    sender: Sender<Piece>,
    /// The page's, as JSON, if the context wants them.
    headers: Option<String>,
}

impl Output {
    fn new(sender: Sender<Piece>, page: &Download, context: &Context) -> Self {
        Self {
            sender,
            headers: context.wants_headers.then(|| headers_as_json(&page.headers, ", ").to_string()),
        }
    }

    fn send(&self, runtime: &BlockingHandle, mut rows: Rows) -> Result<()> {
        if let Some(headers) = &self.headers {
            let mut wrapped = ColumnBuilder::new(InterimType::Json);
            for row in 0..rows.len() {
                wrapped
                    .push(Cell::Json(&format!(r#"{{"body":{},"headers":{headers}}}"#, rows.to_json(row))))?;
            }
            rows.batch = assemble([wrapped.finish(rows.batch.schema_ref().field(0).name())], rows.len())?;
        }
        runtime.wait(self.sender.send(Piece::Rows(rows)))?.map_err(|_| cancelled())
    }
}

#[async_trait]
impl Source for RestSource {
    fn shape(&self) -> SourceShape {
        SourceShape {
            gives: ReadFormat::json(encoding_rs::UTF_8, false).gives(),
            from_files: false,
            single_file: false,
            unpacks: false,
            partitioned: false,
            table_name: None,
        }
    }

    async fn plan(&self, _: &Context, _: usize) -> Result<Vec<Split>> {
        Ok(vec![Split::new(&())?])
    }

    async fn read(&self, context: &Context, _: &Split) -> Result<Pieces> {
        Ok(produce(|output| self.clone().read_pages(context.clone(), output)))
    }
}
