//! Names the files of a sink's rows, and stages them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::partition;
use datafusion::arrow::datatypes::DataType;
use futures::{StreamExt, TryStreamExt, stream};
use gristmill_activities::execute_data_flow::{FileNames, FolderSink};
use gristmill_connector_api::{Context, Delivery, Error, FileHeader, Piece, Receipt, Result};
use gristmill_files::path::{join, tidy};
use gristmill_files::source::NULL_PARTITION;
use gristmill_flow_functions::cast;
use gristmill_flow_script::SinkPlan;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::engine::{Batches, failure};
use crate::ledger::Ledger;
use crate::table::Numbering;

/// What Hive and Spark escape in the name of a folder `key=value`, less the letters beyond ASCII.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'\'')
    .add(b'*')
    .add(b'/')
    .add(b':')
    .add(b'=')
    .add(b'?')
    .add(b'\\')
    .add(b'{')
    .add(b'[')
    .add(b']')
    .add(b'^');
const MOST_FILES: usize = 100_000;

/// A sink's files, which no reader sees yet.
pub(crate) struct Staged {
    sink: Arc<FolderSink>,
    receipt: Receipt,
    paths: HashSet<String>,
}

/// Cuts rows, which are sorted by their keys, into files.
struct Cutter {
    sink: Arc<FolderSink>,
    keys: Vec<String>,
    /// The positions of the columns that are written.
    written: Vec<usize>,
    /// Spark's name for a file.
    part: String,
    numbering: Numbering,
    open: Option<String>,
    paths: HashSet<String>,
}

fn escaped(text: &str) -> String {
    let mut buffer = [0; 4];
    let one = |own: char| {
        if own.is_ascii() {
            utf8_percent_encode(own.encode_utf8(&mut buffer), ESCAPED).to_string()
        } else {
            own.to_string()
        }
    };
    text.chars().map(one).collect()
}

impl Cutter {
    /// `keys` are text.
    fn path(&self, keys: &[ArrayRef], row: usize) -> Result<String> {
        let values: Vec<_> = keys
            .iter()
            .map(|own| {
                own.is_valid(row).then(|| own.as_string::<i32>().value(row)).filter(|text| !text.is_empty())
            })
            .collect();
        let first = values.first().copied().flatten();
        let path = match &self.sink.names {
            FileNames::Parts => {
                let folder = |(key, value): (&String, &Option<&str>)| {
                    format!("{}={}/", escaped(key), value.map_or(NULL_PARTITION.to_owned(), escaped))
                };
                return Ok(self.keys.iter().zip(&values).map(folder).collect::<String>() + &self.part);
            }
            FileNames::Listed(names) => {
                names.get(first.and_then(|own| own.parse().ok()).unwrap_or(0)).map(|name| tidy(name))
            }
            FileNames::Paths => first.map(tidy),
            FileNames::Folders => first.map(|folder| join(&tidy(folder), &self.part)),
        };
        path.filter(|path| !path.is_empty() && path.split('/').all(|name| name != "..")).ok_or_else(|| {
            let message = format!(
                "'{}' cannot name a file: it is empty, or has '..' in it. Give every row a plain path.",
                first.unwrap_or_default()
            );
            Error::user("InvalidFileName", message)
        })
    }

    fn rows(&mut self, batch: &RecordBatch) -> Result<Piece> {
        let mut batch = batch.project(&self.written).map_err(failure)?;
        if self.sink.is_text {
            // The format writes bytes as Base64, and decimals without an exponent.
            let text = |own: &ArrayRef| {
                if matches!(own.data_type(), DataType::Binary | DataType::Decimal128(..)) {
                    Ok(own.clone())
                } else {
                    cast(own, &DataType::Utf8)
                }
            };
            let texts = batch.columns().iter().map(text).collect::<Result<Vec<_>, _>>().map_err(failure)?;
            batch = RecordBatch::try_from_iter(
                batch.schema_ref().fields().iter().map(|own| own.name()).zip(texts),
            )
            .map_err(failure)?;
        }
        self.numbering.rows(batch)
    }

    fn start(&mut self, path: String, pieces: &mut Vec<Piece>) -> Result<()> {
        if self.open.as_ref() == Some(&path) {
            return Ok(());
        } else if self.paths.len() >= MOST_FILES {
            return Err(Error::user(
                "TooManyFiles",
                format!("The sink would write more than {MOST_FILES} files. Choose a key with fewer values."),
            ));
        }
        pieces.extend(self.open.replace(path.clone()).map(|_| Piece::FileEnd));
        self.paths.insert(path.clone());
        pieces.push(Piece::FileStart(FileHeader { path, size: None, modified: None }));
        Ok(())
    }

    fn cut(&mut self, batch: &RecordBatch) -> Result<Vec<Piece>> {
        let keys = self
            .keys
            .iter()
            .filter_map(|key| batch.column_by_name(key))
            .map(|own| cast(own, &DataType::Utf8));
        let (keys, mut pieces) = (keys.collect::<Result<Vec<_>, _>>().map_err(failure)?, Vec::new());
        let runs = if keys.is_empty() {
            std::iter::once(0..batch.num_rows()).collect()
        } else {
            partition(&keys).map_err(failure)?.ranges()
        };
        for run in runs.into_iter().filter(|run| !run.is_empty()) {
            self.start(self.path(&keys, run.start)?, &mut pieces)?;
            pieces.push(self.rows(&batch.slice(run.start, run.len()))?);
        }
        Ok(pieces)
    }

    /// A file that has a name of its own is written without rows too, so that no older one stays in its place.
    fn end(&mut self, empty: &RecordBatch) -> Result<Vec<Piece>> {
        let (mut pieces, sink) = (Vec::new(), self.sink.clone());
        let expected = match &sink.names {
            FileNames::Listed(names) => names.iter().map(|name| tidy(name)).collect(),
            FileNames::Parts if self.keys.is_empty() => vec![self.part.clone()],
            _ => Vec::new(),
        };
        for path in expected {
            if !self.paths.contains(&path) {
                self.start(path, &mut pieces)?;
                pieces.push(self.rows(empty)?);
            }
        }
        pieces.extend(self.open.take().map(|_| Piece::FileEnd));
        Ok(pieces)
    }
}

pub(crate) async fn stage(
    sink: FolderSink,
    plan: &SinkPlan,
    batches: Batches,
    (context, delivery): (&Context, &Delivery),
) -> Result<Staged> {
    let written: Vec<_> =
        (0..plan.columns.len()).filter(|&at| !plan.file_keys.contains(&plan.columns[at])).collect();
    if written.is_empty() {
        return Err(Error::user(
            "DataFlowFailed",
            "The sink has no column to write. Map one, or allow schema drift.",
        ));
    }
    let (sink, empty) = (Arc::new(sink), RecordBatch::new_empty(plan.plan.schema().inner().clone()));
    let part = format!("part-00000-{}-c000{}", delivery.instance, sink.folder.extension());
    let (keys, numbering) = (plan.file_keys.clone(), Numbering::new(&plan.endpoint.name));
    let cutter = Arc::new(Mutex::new(Cutter {
        sink: sink.clone(),
        keys,
        written,
        part,
        numbering,
        open: None,
        paths: HashSet::new(),
    }));
    let (cutting, ending) = (cutter.clone(), cutter.clone());
    let pieces =
        batches.map(move |batch| cutting.lock().unwrap_or_else(PoisonError::into_inner).cut(&batch?));
    let end = stream::once(async move { ending.lock().unwrap_or_else(PoisonError::into_inner).end(&empty) });
    let pieces = pieces.chain(end).map_ok(|pieces| stream::iter(pieces).map(Ok)).try_flatten().boxed();
    sink.folder.sink().prepare(context).await?;
    let receipt = sink.folder.sink().write(context, delivery, pieces).await?;
    let paths = std::mem::take(&mut cutter.lock().unwrap_or_else(PoisonError::into_inner).paths);
    Ok(Staged { sink, receipt, paths })
}

impl Staged {
    pub fn claim(&self, name: &str, ledger: &mut Ledger) -> Result<()> {
        let FolderSink { store, folder, truncates, .. } = &*self.sink;
        let paths = self.paths.iter().map(|path| join(folder.path(), path));
        ledger.claim(name, *store, paths, truncates.then(|| folder.path()))
    }

    pub async fn commit(&self, context: &Context, delivery: &Delivery, ledger: &Ledger) -> Result<()> {
        // What a commit moves has been counted as it was written.
        let (FolderSink { store, folder, names, truncates, .. }, context) =
            (&*self.sink, &Context { meter: Arc::default(), ..context.clone() });
        folder.commit(context, &self.receipt, truncates.then(|| ledger.written(*store).collect())).await?;
        if matches!(names, FileNames::Parts) { folder.mark_success(context, delivery).await } else { Ok(()) }
    }

    pub async fn abort(&self, context: &Context) -> Result<()> {
        self.sink.folder.sink().abort(context, std::slice::from_ref(&self.receipt)).await
    }
}
