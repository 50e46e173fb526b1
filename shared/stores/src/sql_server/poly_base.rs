//! The settings of Synapse's PolyBase that change what is loaded. The rows still go by bulk load.

use gristmill_connector_api::RejectLimit;
use gristmill_definitions::Properties;
use gristmill_expression::time::TICKS_PER_DAY;
use gristmill_expression::to_text;
use gristmill_rows::{Cell, Decimal, InterimType};

use super::decode::{DAYS_TO_1900, DAYS_TO_1970};

#[derive(Clone, Copy, Default)]
pub(super) struct PolyBase {
    pub uses_type_default: bool,
    pub reject_limit: Option<RejectLimit>,
}

impl PolyBase {
    /// PolyBase reads Parquet and ORC as they are. Anything else reaches it as text, whose missing values it can fill.
    pub fn from_settings(sink: &Properties, source_is_columnar: bool) -> Self {
        let settings = sink.object("polyBaseSettings");
        if !sink.is_on("allowPolyBase") {
            settings.accept_all();
            return Self::default();
        }
        let sample = settings.number("rejectSampleValue").unwrap_or_default();
        let reject_limit = if settings.choice("rejectType", &[("value", false), ("percentage", true)])
            == Some(true)
        {
            let stated = settings.value("rejectValue").filter(|_| !settings.is_deferred("rejectValue"));
            let percent = stated
                .map_or(Some(0.0), |value| to_text(value).parse().ok())
                .filter(|percent| (0.0..=100.0).contains(percent));
            if percent.is_none() {
                settings.invalid("rejectValue", "This must be a percentage from 0 to 100.");
            }
            percent.filter(|&percent| percent > 0.0).map(|percent| RejectLimit::Percent { percent, sample })
        } else {
            settings
                .integer("rejectValue", 0..=i32::MAX.into())
                .filter(|&rows| rows > 0)
                .map(|rows| RejectLimit::Rows(rows as u64))
        };
        Self { uses_type_default: settings.is_on("useTypeDefault") && !source_is_columnar, reject_limit }
    }
}

/// What stands for a missing value: 0, empty text, or the first of January 1900.
pub(super) fn type_default(kind: InterimType) -> Cell<'static> {
    use InterimType as Kind;
    match kind {
        Kind::Boolean => Cell::Boolean(false),
        Kind::Byte => Cell::Byte(0),
        Kind::Int16 => Cell::Int16(0),
        Kind::Int32 => Cell::Int32(0),
        Kind::Int64 => Cell::Int64(0),
        Kind::Single => Cell::Single(0.0),
        Kind::Double => Cell::Double(0.0),
        Kind::Decimal(digits) => {
            Cell::Decimal(Decimal { unscaled: 0, scale: digits.map_or(0, |digits| digits.scale) })
        }
        Kind::String => Cell::String(""),
        Kind::Date => Cell::Date((DAYS_TO_1900 - DAYS_TO_1970) as i32),
        Kind::DateTime => Cell::DateTime(DAYS_TO_1900 * TICKS_PER_DAY),
        Kind::DateTimeOffset => {
            Cell::DateTimeOffset { utc_ticks: DAYS_TO_1900 * TICKS_PER_DAY, offset_minutes: 0 }
        }
        _ => Cell::Null,
    }
}
