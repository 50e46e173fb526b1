//! A column of a table, and which values it accepts.
//!
//! The server would turn a character that a code page lacks into `?`, and names neither row nor
//! column when it refuses a value. So each value is checked here.

use encoding_rs::Encoding;
use gristmill_connector_api::Result;
use gristmill_expression::time::{TICKS_PER_DAY, TICKS_PER_MINUTE};
use gristmill_rows::{Cell, Digits, InterimType};
use tiberius::{ColumnData, ColumnType, MetaDataColumn, TypeInfo, VarLenType};

use super::decode::{self, DAYS_TO_1900};
use super::encode::{self, Reason};
use super::engine::Engine;
use super::login::failure;
use super::session::Session;

/// tiberius's length for `max`. It bulk loads no value of more bytes.
const MAX: usize = 0xffff;

#[derive(Clone, Debug)]
pub(super) struct TableColumn {
    pub name: String,
    pub kind: InterimType,
    storage: Storage,
    pub is_nullable: bool,
    pub is_identity: bool,
    /// False for a computed column or a `rowversion`.
    pub is_writable: bool,
    /// The fastest way for its values. `Bulk` needs tiberius to declare and send its type rightly.
    pub method: LoadMethod,
}

#[derive(Clone, Copy, Debug)]
enum Storage {
    Plain,
    /// Of at most this many bytes.
    Unicode(usize),
    /// The encoding is `None` for a code page that tiberius lacks.
    CodePage(usize, Option<&'static Encoding>),
    Binary(usize),
    /// In ten-thousandths, up to this.
    Money(i128),
    /// A time with this many decimals.
    Clock(u8),
    DateTime,
    SmallDateTime,
}

/// How a value can travel, from the fastest way to the slowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LoadMethod {
    Bulk,
    /// By bulk load into a temporary table of plain types, and on from there.
    Staged,
    /// As a parameter of an INSERT.
    Insert,
}

/// `table` is quoted.
pub(super) async fn describe(session: &mut Session, table: &str) -> Result<Vec<TableColumn>> {
    Ok(session
        .client()?
        .column_metadata(table, &["*"])
        .await
        .map_err(failure)?
        .iter()
        .map(TableColumn::new)
        .collect())
}

impl TableColumn {
    /// The most characters of a text, if there is a limit.
    pub fn length(&self) -> Option<usize> {
        match self.storage {
            Storage::Unicode(usize::MAX) | Storage::CodePage(usize::MAX, _) => None,
            Storage::Unicode(bytes) => Some(bytes / 2),
            Storage::CodePage(bytes, _) => Some(bytes),
            _ => None,
        }
    }

    fn new(column: &MetaDataColumn) -> Self {
        let (base, sql) = (column.base(), ColumnType::from(column.base().ty()));
        let mut kind = decode::interim(sql);
        let (storage, takes_bulk) = match *base.ty() {
            TypeInfo::FixedLen(_) => match sql {
                ColumnType::Money => (Storage::Money(i64::MAX.into()), true),
                ColumnType::Money4 => (Storage::Money(i32::MAX.into()), true),
                ColumnType::Datetime => (Storage::DateTime, true),
                ColumnType::Datetime4 => (Storage::SmallDateTime, false),
                _ => (Storage::Plain, true),
            },
            TypeInfo::VarLenSizedPrecision { precision, scale, .. } => {
                kind = InterimType::Decimal(Some(Digits { precision, scale }));
                (Storage::Plain, true)
            }
            TypeInfo::VarLenSized(details) => {
                let (length, code_page) =
                    (details.len(), details.collation().and_then(|rules| rules.encoding().ok()));
                let room = if length >= MAX { usize::MAX } else { length };
                match details.r#type() {
                    VarLenType::Money if length == 4 => (Storage::Money(i32::MAX.into()), true),
                    VarLenType::Money => (Storage::Money(i64::MAX.into()), true),
                    VarLenType::Datetimen if length == 4 => (Storage::SmallDateTime, false),
                    VarLenType::Datetimen => (Storage::DateTime, true),
                    VarLenType::Datetime2 => (Storage::Clock(length as u8), true),
                    VarLenType::Timen | VarLenType::DatetimeOffsetn => {
                        (Storage::Clock(length as u8), length == 7)
                    }
                    // tiberius declares the length in bytes, and so `max` from 2,001 characters on.
                    VarLenType::NVarchar => (Storage::Unicode(room), length <= 4000 || length == MAX),
                    VarLenType::NChar | VarLenType::NText => (Storage::Unicode(room), false),
                    VarLenType::BigChar | VarLenType::BigVarChar => {
                        (Storage::CodePage(room, code_page), code_page.is_some())
                    }
                    VarLenType::Text => (Storage::CodePage(room, code_page), false),
                    VarLenType::BigBinary | VarLenType::BigVarBin => (Storage::Binary(room), true),
                    VarLenType::Image | VarLenType::SSVariant => (Storage::Plain, false),
                    _ => (Storage::Plain, true),
                }
            }
            TypeInfo::Xml { .. } | TypeInfo::Udt(_) => (Storage::Plain, false),
        };
        Self {
            name: column.col_name().to_owned(),
            kind,
            storage,
            is_nullable: base.is_nullable(),
            is_identity: base.is_identity(),
            is_writable: base.is_updateable() || base.is_identity(),
            method: match (takes_bulk, kind) {
                // Only a parameter keeps a variant's own type.
                (_, InterimType::Mixed) => LoadMethod::Insert,
                (true, _) => LoadMethod::Bulk,
                (false, _) => LoadMethod::Staged,
            },
        }
    }

    /// What to select for it, where tiberius would not read the column itself exactly.
    pub fn cast_for_reading(&self) -> Option<&'static str> {
        match self.storage {
            Storage::Money(_) => Some("decimal(19, 4)"),
            Storage::CodePage(_, None) => Some("nvarchar(max)"),
            _ => None,
        }
    }

    /// The type of its column in a staging table, if a value may need one.
    pub fn staged_type(&self, engine: Engine) -> String {
        match (self.storage, self.kind) {
            (Storage::DateTime | Storage::SmallDateTime, _) => "datetime".to_owned(),
            (Storage::Clock(scale), InterimType::DateTime) => format!("datetime2({scale})"),
            // tiberius declares every time as time(7), which Fabric lacks.
            (_, InterimType::TimeSpan) if engine == Engine::Fabric => {
                engine.column_type(InterimType::DateTime)
            }
            _ => engine.column_type(self.kind),
        }
    }

    pub fn may_be_staged(&self) -> bool {
        self.method == LoadMethod::Staged || matches!(self.storage, Storage::CodePage(..))
    }

    pub fn method(&self, cell: Cell) -> LoadMethod {
        match cell {
            _ if self.method == LoadMethod::Insert => LoadMethod::Insert,
            Cell::String(text) if text.len() * 2 > MAX => LoadMethod::Insert,
            Cell::Bytes(bytes) if bytes.len() > MAX => LoadMethod::Insert,
            // tiberius declares no collation, so the server could take the bytes for another code page.
            Cell::String(text) if matches!(self.storage, Storage::CodePage(..)) && !text.is_ascii() => {
                LoadMethod::Staged
            }
            _ => self.method,
        }
    }

    pub fn null(&self) -> ColumnData<'static> {
        match self.storage {
            Storage::DateTime | Storage::SmallDateTime => ColumnData::DateTime(None),
            _ => encode::null(self.kind),
        }
    }

    /// `cell` has its `kind`. `lossy` is set if a time loses decimals.
    pub fn encode(&self, cell: Cell, lossy: &mut bool) -> Result<ColumnData<'static>, Reason> {
        let fits = |length: usize, room: usize, unit: &str| match length <= room {
            true => Ok(()),
            false => {
                Err(format!("The value has {length} {unit}, and its column holds {room}. Widen the column."))
            }
        };
        let mut cut = |ticks: i64, scale: u8| {
            let rest = ticks % 10i64.pow(7 - u32::from(scale));
            *lossy |= rest != 0;
            ticks - rest
        };
        match (cell, self.storage) {
            (Cell::Null, _) if !self.is_nullable => {
                return Err("The value is null, which its column does not allow.".into());
            }
            (Cell::Null, _) => return Ok(self.null()),
            (Cell::String(text), Storage::Unicode(room)) if text.len() > room / 2 => {
                fits(text.encode_utf16().count(), room / 2, "characters")?;
            }
            (Cell::String(text), Storage::CodePage(room, code_page)) => {
                let (bytes, _, lacking) = match code_page {
                    Some(code_page) => code_page.encode(text),
                    None => (text.as_bytes().into(), encoding_rs::UTF_8, !text.is_ascii()),
                };
                if lacking {
                    return Err("The text has a character that its column's code page lacks. Make the column nvarchar.".into());
                }
                fits(bytes.len(), room, "bytes")?;
            }
            (Cell::Bytes(bytes), Storage::Binary(room)) => fits(bytes.len(), room, "bytes")?,
            (Cell::Decimal(value), Storage::Money(most)) if !(-most - 1..=most).contains(&value.unscaled) => {
                return Err(format!(
                    "{value} is outside the range of its column. Make the column a decimal."
                )
                .into());
            }
            (Cell::DateTime(ticks), Storage::Clock(scale)) => {
                return Ok(ColumnData::DateTime2(Some(encode::datetime2(cut(ticks, scale), scale))));
            }
            (Cell::TimeSpan(ticks), Storage::Clock(scale)) => {
                return encode::value(Cell::TimeSpan(cut(ticks, scale)));
            }
            (Cell::DateTimeOffset { utc_ticks, offset_minutes }, Storage::Clock(scale)) => {
                return encode::value(Cell::DateTimeOffset {
                    utc_ticks: cut(utc_ticks, scale),
                    offset_minutes,
                });
            }
            (Cell::DateTime(ticks), Storage::DateTime | Storage::SmallDateTime) => {
                let (rounded, days, years) = match self.storage {
                    Storage::DateTime => (ticks, -53_690..i64::MAX, "1753 to 9999"),
                    _ => (
                        (ticks + TICKS_PER_MINUTE / 2) / TICKS_PER_MINUTE * TICKS_PER_MINUTE,
                        0..65_536,
                        "1900 to 2079",
                    ),
                };
                if !days.contains(&(rounded / TICKS_PER_DAY - DAYS_TO_1900)) {
                    return Err(format!(
                        "The time is outside its column's years, {years}. Make the column datetime2."
                    )
                    .into());
                }
                let time = encode::datetime(rounded);
                *lossy |= decode::datetime_ticks(time) != ticks;
                return Ok(ColumnData::DateTime(Some(time)));
            }
            _ => {}
        }
        encode::value(cell)
    }
}
