//! The Lookup activity.

use futures::TryStreamExt;
use gristmill_activities::collection;
use gristmill_activities::lookup::LookupSettings;
use gristmill_connector_api::output::check_output_size;
use gristmill_connector_api::{Context, Piece, Pieces, Result, Side};
use gristmill_definitions::Work;
use gristmill_proto::MORE_ROWS;
use gristmill_rows::{Column, InterimType, Layout, RejectedRow, Rows};
use gristmill_worker::Assignment;
use serde_json::{Map, Value};

#[derive(Default)]
struct Found {
    /// Each as JSON, which is far smaller than parsed, and with its number of columns.
    rows: Vec<(String, usize)>,
    bytes: usize,
    /// Every column so far, with null as its value. Documents have none.
    columns: Map<String, Value>,
    /// The name of each one's interim type.
    types: Map<String, Value>,
    /// The first row that could not be read. It matters only if it comes before a wanted one.
    rejected: Option<RejectedRow>,
}

fn check_size(bytes: usize) -> Result<()> {
    check_output_size(bytes, "The Lookup's result")
}

impl Found {
    fn reject(&mut self, rows: Vec<RejectedRow>) {
        self.rejected =
            self.rejected.take().into_iter().chain(rows).min_by_key(|row| row.error.place.position);
    }

    fn fail_before(&self, position: u64) -> Result<()> {
        self.rejected
            .iter()
            .find(|row| row.error.place.position < position)
            .map_or(Ok(()), |row| Err(row.error.clone().into()))
    }

    /// Takes rows until there are `limit`, and tells whether any were left over.
    fn take(&mut self, rows: &Rows, limit: usize) -> Result<bool> {
        let count = rows.len().min(limit - self.rows.len());
        let columns = Column::of(&rows.batch)?;
        for row in 0..count {
            self.fail_before(rows.origin.positions[row])?;
            // Parsed, JSON takes up to forty times its length.
            let mut text = Vec::new();
            columns.iter().for_each(|column| column.cell(row).write_json(&mut text));
            check_size(text.len())?;
            let value = rows.to_json(row);
            let text = value.to_string();
            self.bytes += text.len() + 1;
            check_size(self.bytes)?;
            self.rows.push((text, value.as_object().map_or(usize::MAX, Map::len)));
        }
        if rows.layout == Layout::Columns && count > 0 {
            self.types.extend(columns.iter().map(|own| (own.name().to_owned(), own.kind().name().into())));
            self.columns.extend(
                rows.batch.schema_ref().fields().iter().map(|field| (field.name().clone(), Value::Null)),
            );
        }
        Ok(count < rows.len())
    }

    /// Every row gets every column, so that an expression finds null where a row has no value.
    fn finish(mut self) -> Result<Vec<String>> {
        for (text, _) in self.rows.iter_mut().filter(|(_, width)| *width < self.columns.len()) {
            let mut whole = self.columns.clone();
            whole.extend(serde_json::from_str::<Map<String, Value>>(text).unwrap_or_default());
            let shorter = std::mem::replace(text, Value::from(whole).to_string());
            self.bytes += text.len() - shorter.len();
            check_size(self.bytes)?;
        }
        Ok(self.rows.into_iter().map(|(text, _)| text).collect())
    }
}

/// The output, as JSON.
pub(crate) async fn run(assignment: &Assignment, work: &Work, with_columns: bool) -> Result<String> {
    let settings = LookupSettings::read(work)?;
    let stated = assignment.task.options.map(|options| options.lookup_row_limit).filter(|&limit| limit > 0);
    let limit = if settings.first_row_only { Some(1) } else { stated };
    let context = Context {
        table_schema: assignment.table_schema(),
        row_limit: limit.map(u64::from),
        collection: settings.translator.divisible_collection(),
        ..assignment.context(Side::Source, settings.connections)
    };
    let (mut found, mut has_more) = (Found::default(), false);
    for split in settings.source.plan(&context, 1).await? {
        let mut pieces = collection::flatten(
            settings.source.read(&context, &split).await?,
            &settings.translator,
            &context.meter,
        );
        has_more = read(&settings, &context, &mut pieces, &mut found).await?;
        if has_more {
            while settings.source.must_finish() && pieces.try_next().await?.is_some() {}
            break;
        }
    }
    let types = std::mem::take(&mut found.types);
    let rows = found.finish()?;
    if let Some(commit) = context.pending_commit.take() {
        commit.await?;
    }
    context.meter.add_rows(rows.len() as u64);
    if settings.first_row_only {
        return Ok(rows.first().map_or("{}".to_owned(), |row| format!(r#"{{"firstRow":{row}}}"#)));
    } else if has_more {
        context.meter.warn(format!("{MORE_ROWS} {} were kept, as --lookup-row-limit asks.", rows.len()));
    }
    let columns = match with_columns {
        true => format!(r#","columns":{}"#, described(types, &settings, &context).await?),
        false => String::new(),
    };
    Ok(format!(r#"{{"count":{},"value":[{}]{columns}}}"#, rows.len(), rows.join(",")))
}

/// The columns of the rows that were read, or else of the empty source.
async fn described(
    mut types: Map<String, Value>,
    settings: &LookupSettings,
    context: &Context,
) -> Result<Value> {
    if types.is_empty() {
        for field in settings.source.schema(context).await?.iter().flat_map(|schema| schema.fields()) {
            types.insert(field.name().clone(), InterimType::of(field)?.name().into());
        }
    }
    Ok(types.into_iter().map(|(name, kind)| serde_json::json!({"name": name, "type": kind})).collect())
}

fn decimals_as_text(rows: Rows) -> Result<Rows> {
    let is_decimal = |kind| matches!(kind, InterimType::Decimal(_));
    Ok(rows.with_texts(is_decimal, |cell| Some(cell.text().into()))?)
}

/// Tells whether it has stopped at the limit.
async fn read(
    settings: &LookupSettings,
    context: &Context,
    pieces: &mut Pieces,
    found: &mut Found,
) -> Result<bool> {
    let (limit, mut file_path) =
        (context.row_limit.map_or(usize::MAX, |limit| limit as usize), String::new());
    while let Some(piece) = pieces.try_next().await? {
        match piece {
            Piece::FileStart(header) => file_path = header.path,
            Piece::Rejected(rows) => found.reject(rows),
            Piece::Rows(rows) => {
                let rows = if settings.has_decimals_as_text { decimals_as_text(rows)? } else { rows };
                let mapped = settings.translator.apply(rows, &file_path)?;
                mapped.warnings.into_iter().for_each(|warning| context.meter.warn(warning));
                found.reject(mapped.rejected);
                for rows in &mapped.batches {
                    if found.take(rows, limit)? || (settings.first_row_only && !found.rows.is_empty()) {
                        return Ok(true);
                    }
                }
            }
            Piece::FileEnd => found.fail_before(u64::MAX)?,
            Piece::Encoded(_)
            | Piece::Bytes(_)
            | Piece::Details(_)
            | Piece::Folder { .. }
            | Piece::SkippedFile { .. } => {}
        }
    }
    found.fail_before(u64::MAX).map(|()| false)
}
