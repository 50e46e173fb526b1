//! What flows take from Java: its patterns, its zones, and the way it spells numbers.

pub(crate) mod calendar;
pub(crate) mod date_format;
pub(crate) mod decimal_format;
pub(crate) mod escapes;
pub(crate) mod regex;

use std::fmt::{Debug, UpperExp, Write};

use gristmill_expression::time::Culture;

use crate::Result;

/// Without a name, en-US.
pub(crate) fn locale(name: Option<&str>) -> Result<&'static Culture> {
    let Some(name) = name else { return Ok(Culture::en_us()) };
    Culture::named(&name.replace('_', "-")).ok_or_else(|| {
        format!(
            "'{name}' is no known locale. Choose from: {}.",
            Culture::names().collect::<Vec<_>>().join(", ")
        )
    })
}

/// `1.0`, `1.0E7`, `1.0E-4`.
pub(crate) fn write_float<F: Copy + Debug + UpperExp + Into<f64>>(value: F, out: &mut String) {
    let wide: f64 = value.into();
    if wide.is_infinite() {
        out.push_str(if wide > 0.0 { "Infinity" } else { "-Infinity" });
    } else if wide == 0.0 || wide.is_nan() || (1e-3..1e7).contains(&wide.abs()) {
        _ = write!(out, "{value:?}");
    } else {
        let text = format!("{value:E}");
        out.push_str(&if text.contains('.') { text } else { text.replace('E', ".0E") });
    }
}
