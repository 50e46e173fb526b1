//! Works out from a file's first lines what its dataset does not say: a semicolon or a tab
//! between columns, and a title above the header. It departs from the dataset only where those
//! lines, or the columns that the definition names, leave no doubt.

use gristmill_connector_api::{Error, Meter, Result};

use super::Settings;
use super::title::{self, Line, Opening};
use super::tokenizer::{Record, RowEnd, Tokenizer};
use crate::encoding::Text;

const SAMPLED: usize = 25;

pub(super) struct Layout {
    pub tokenizer: Tokenizer,
    /// How many records that are not blank come before the header.
    pub titles: usize,
    /// How many columns the first lines show, if there is a header.
    pub width: usize,
}

/// The first lines as one delimiter divides them.
struct Trial {
    tokenizer: Tokenizer,
    lines: Vec<Line>,
    opening: Opening,
    width: usize,
    /// Whether they are a table of several columns.
    is_regular: bool,
}

pub(super) fn row_end(settings: &Settings, text: &Text, meter: &Meter) -> RowEnd {
    match settings.row_delimiter.as_deref() {
        None => RowEnd::AnyBreak,
        Some(declared @ ("\r\n" | "\n" | "\r")) => {
            let first_break = text.window.find(['\r', '\n']).map_or(declared, |at| &text.window[at..]);
            let agrees =
                first_break.starts_with(declared) && (declared != "\r" || !first_break.starts_with("\r\n"));
            // A "\n" within a "\r\n" file may be data, which is why people declare the delimiter.
            if agrees || (declared == "\r\n" && text.window.contains(declared)) {
                return RowEnd::Exactly(declared.to_owned());
            }
            meter.warn(format!(
                "The lines of '{}' do not end in its 'rowDelimiter', so any line break ends a row.",
                text.name
            ));
            RowEnd::AnyBreak
        }
        Some(declared) => RowEnd::Exactly(declared.to_owned()),
    }
}

/// `announced` is the delimiter that a first line such as `sep=;` names.
pub(super) fn of(
    settings: &Settings,
    text: &Text,
    at: usize,
    row_end: &RowEnd,
    announced: Option<&str>,
    meter: &Meter,
) -> Result<Layout> {
    let (name, columns) = (text.name, &settings.declared_columns);
    let try_with = |delimiter: &str| {
        let tokenizer = Tokenizer::new(settings, delimiter, row_end.clone());
        let lines = sample(&tokenizer, text, at);
        let opening = if settings.header { title::opening(&lines, columns) } else { Opening::Header };
        let table = &lines[opening.header()..];
        let width = table.first().map_or(0, |line| line.cells.len());
        let is_regular = width > 1 && table.iter().all(|line| line.cells.len() == width && !line.is_flawed);
        Trial { tokenizer, lines, opening, width, is_regular }
    };
    let declared = settings.delimiter.as_deref().or(announced);
    let mut chosen = try_with(declared.unwrap_or(","));
    let is_one_column = match chosen.lines.first() {
        Some(first) if settings.header => chosen.width == 1 && first.count_of(columns) > 0,
        _ => chosen.width == 1 && !columns.is_empty() && columns.iter().all(|column| column == "Prop_0"),
    };
    let is_unsettled = matches!(chosen.opening, Opening::Unsettled(_));
    if (!chosen.is_regular || is_unsettled) && !is_one_column && declared != Some("") {
        let mut others = Vec::from([";", "\t", ",", "|"].map(try_with));
        others.retain(|other| other.width > 1 && other.tokenizer.delimiter != chosen.tokenizer.delimiter);
        let shown = others.iter().find(|other| other.opening == Opening::Header || other.is_regular);
        let shown = shown.map(|other| other.tokenizer.delimiter.escape_default().to_string());
        others.retain(|other| other.is_regular && other.tokenizer.delimiter != "|");
        match (others.pop(), shown) {
            (Some(other), _)
                if others.is_empty() && declared.is_none() && (chosen.width == 1 || is_unsettled || other.opening.header() > 0) =>
            {
                let shown = other.tokenizer.delimiter.escape_default();
                meter.warn(format!("'{name}' has '{shown}' between its columns, and was read so. Set 'columnDelimiter'."));
                chosen = other;
            }
            (_, Some(shown)) if chosen.width == 1 => meter.warn(format!(
                "'{name}' was read as one column, though its first lines hold '{shown}'. Check 'columnDelimiter'."
            )),
            _ => {}
        }
    }
    match chosen.opening {
        Opening::Unsettled(count) => return Err(unsettled(name, &chosen, count, settings.skip_lines)),
        Opening::OneColumn => chosen.tokenizer = Tokenizer::new(settings, "", row_end.clone()),
        Opening::Titles { count, is_declared: false } => meter.warn(format!(
            "'{name}' has {count} line(s) of title above its header, which were left out. Set 'skipLineCount'."
        )),
        Opening::Titles { .. } | Opening::Header => {}
    }
    let titles = chosen.opening.header();
    let has_header = settings.header && chosen.opening != Opening::OneColumn;
    let width = (if has_header { title::width(&chosen.lines[titles..]) } else { Some(0) }).ok_or_else(|| {
        let skip = settings.skip_lines + titles as u64 + 1;
        let message = format!(
            "The first line of '{name}' has columns without a name, and the second looks like the header. If it is, set 'skipLineCount' to {skip}. If not, name the columns."
        );
        Error::user("DelimitedTextColumnNameNotAllowNull", message)
    })?;
    Ok(Layout { tokenizer: chosen.tokenizer, titles, width })
}

fn unsettled(name: &str, trial: &Trial, titles: usize, skipped: u64) -> Error {
    let delimiter = &trial.tokenizer.delimiter;
    let [first, header] = [0, titles]
        .map(|index| trial.lines[index].cells.join(delimiter).chars().take(100).collect::<String>());
    let (skip, shown) = (skipped + titles as u64, delimiter.escape_default());
    let message = format!(
        "'{name}' can be read in two ways. If '{first}' is a title above the header '{header}', set 'skipLineCount' to {skip}. If it is the header of one column whose values hold '{shown}', make 'columnDelimiter' empty. A mapping or a schema that names the columns also settles it."
    );
    Error::user("DelimitedTextMoreColumnsThanDefined", message)
}

fn sample(tokenizer: &Tokenizer, text: &Text, mut at: usize) -> Vec<Line> {
    let (window, mut record, mut lines) = (text.window.as_str(), Record::default(), Vec::new());
    while lines.len() < SAMPLED && at < window.len() && tokenizer.record(window, at, text.ended, &mut record)
    {
        at = record.end;
        if !record.fields.iter().all(|field| field.is_blank(window)) {
            let cells = record.fields.iter().map(|field| field.raw(window).to_owned()).collect();
            lines.push(Line { cells, is_flawed: record.flaw.is_some() });
        }
    }
    lines
}
