//! What the parse and stringify steps do to one column.

use datafusion::arrow::array::Array;
use datafusion::arrow::datatypes::DataType::{self, Struct, Utf8};
use quick_xml::events::{BytesStart, Event};
use serde_json::{Map, Value};

use crate::kernel::kernel;
use crate::{Result, Typed, json, types};

const DEEPEST_XML: usize = 128;

#[derive(Clone, Debug)]
pub enum Format {
    Json,
    Xml,
    Delimited { delimiter: u8, quote: Option<u8>, escape: Option<u8>, has_header: bool, null: String },
}

/// Text that is not in the format gives null. The structures of `kind` may have formats.
pub fn parse(text: Typed, kind: &DataType, format: Format) -> Result<Typed> {
    let target = kind.clone();
    kernel(&format!("parse {format:?} {kind}"), vec![text.to(&Utf8)?], types::plain(kind), move |call| {
        let texts = call.texts(0);
        let values: Vec<_> = (0..call.rows).map(|row| format.read(texts(row)?, &target)).collect();
        json::to_array(&values.iter().map(Option::as_ref).collect::<Vec<_>>(), &target)
    })
}

pub fn stringify(value: Typed, format: Format) -> Result<Typed> {
    if value.kind == DataType::Null {
        return Ok(Typed::null(Utf8));
    } else if matches!(format, Format::Xml) {
        return Err("stringify writes the formats 'json' and 'delimited'.".to_owned());
    }
    kernel(&format!("stringify {format:?}"), vec![value], Utf8, move |call| {
        let values = call.array(0)?;
        call.make_texts(|row| values.is_valid(row).then(|| format.write(json::value_at(&values, row)))?)
    })
}

impl Format {
    fn read(&self, text: &str, kind: &DataType) -> Option<Value> {
        let Self::Delimited { delimiter, quote, escape, has_header, null } = self else {
            return if matches!(self, Self::Json) { serde_json::from_str(text).ok() } else { read_xml(text) };
        };
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(*delimiter).quoting(quote.is_some()).quote(quote.unwrap_or(b'"'));
        reader
            .escape(escape.filter(|_| escape != quote))
            .has_headers(*has_header)
            .flexible(true)
            .buffer_capacity(256);
        let Struct(fields) = types::item_type(kind).unwrap_or(kind) else { return None };
        let row = |record: csv::StringRecord| -> Value {
            let values = fields.iter().zip(&record).filter(|(_, text)| !text.is_empty() && text != null);
            values.map(|(field, text)| (field.name().clone(), text)).collect()
        };
        let mut rows = reader.from_reader(text.as_bytes()).into_records().map(|record| record.ok().map(row));
        if types::item_type(kind).is_some() { rows.collect() } else { rows.next()? }
    }

    fn write(&self, value: Value) -> Option<String> {
        let Self::Delimited { delimiter, quote, escape, null, .. } = self else {
            return Some(value.to_string());
        };
        let (mut writer, quote) = (csv::WriterBuilder::new(), quote.unwrap_or(b'"'));
        writer
            .delimiter(*delimiter)
            .quote(quote)
            .escape(escape.unwrap_or(quote))
            .double_quote(escape.is_none_or(|own| own == quote));
        let parts = match value {
            Value::Object(members) => members.into_values().collect(),
            Value::Array(items) => items,
            other => vec![other],
        };
        let text = |part: &Value| {
            if part.is_null() { null.clone() } else { gristmill_expression::to_text(part).into_owned() }
        };
        let mut writer = writer.buffer_capacity(256).from_writer(Vec::new());
        writer
            .write_record(
                parts.iter().map(|part| part.as_bool().map_or_else(|| text(part), |flag| flag.to_string())),
            )
            .ok()?;
        let mut line = String::from_utf8(writer.into_inner().ok()?).ok()?;
        line.pop().map(|_| line)
    }
}

/// An attribute is the member `@name`, and text beside members is `_value_`. No entity is looked up elsewhere.
fn read_xml(text: &str) -> Option<Value> {
    fn open(tag: &BytesStart) -> Option<(String, Map<String, Value>, String)> {
        let attribute = |own: quick_xml::events::attributes::Attribute| {
            let value = quick_xml::escape::unescape(str::from_utf8(&own.value).ok()?).ok()?;
            Some((format!("@{}", str::from_utf8(own.key.as_ref()).ok()?), Value::from(value)))
        };
        let attributes = tag.attributes().map(|own| attribute(own.ok()?)).collect::<Option<_>>()?;
        Some((str::from_utf8(tag.name().as_ref()).ok()?.to_owned(), attributes, String::new()))
    }
    let (mut reader, mut elements) = (quick_xml::Reader::from_str(text), vec![Default::default()]);
    reader.config_mut().expand_empty_elements = true;
    loop {
        match reader.read_event().ok().filter(|_| elements.len() <= DEEPEST_XML)? {
            Event::Start(tag) => elements.push(open(&tag)?),
            Event::Text(own) => elements.last_mut()?.2.push_str(str::from_utf8(&own).ok()?),
            Event::CData(own) => elements.last_mut()?.2.push_str(str::from_utf8(&own).ok()?),
            Event::GeneralRef(own) => {
                elements.last_mut()?.2.push_str(
                    &quick_xml::escape::unescape(&format!("&{};", str::from_utf8(&own).ok()?)).ok()?,
                );
            }
            Event::End(_) => {
                let (name, mut members, text) = elements.pop()?;
                let text = Some(text.trim()).filter(|text| !text.is_empty()).map(Value::from);
                let value = if members.is_empty() {
                    text.unwrap_or_default()
                } else {
                    members.extend(text.map(|text| ("_value_".to_owned(), text)));
                    members.into()
                };
                let siblings = &mut elements.last_mut()?.1;
                match siblings.get_mut(&name) {
                    Some(Value::Array(earlier)) => earlier.push(value),
                    Some(earlier) => *earlier = vec![earlier.take(), value].into(),
                    None => _ = siblings.insert(name, value),
                }
            }
            Event::Eof => {
                return elements
                    .pop()
                    .filter(|root| elements.is_empty() && !root.1.is_empty())
                    .map(|root| root.1.into());
            }
            _ => {}
        }
    }
}
