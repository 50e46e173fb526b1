//! Writes one record on each line.

use gristmill_connector_api::Result;
use gristmill_rows::{Cell, Column, Layout, RejectedRow, Rows};

use crate::encoding::Encoding;

#[derive(Clone, Debug)]
pub(crate) struct Writer {
    encoding: Encoding,
    as_array: bool,
    started: bool,
}

impl Writer {
    pub fn new(encoding: Encoding, as_array: bool) -> Self {
        Self { encoding, as_array, started: false }
    }

    pub fn write(&mut self, rows: &Rows, out: &mut Vec<u8>) -> Result<Vec<RejectedRow>> {
        let columns = Column::of(&rows.batch)?;
        let (mut line, mut rejected) = (Vec::new(), Vec::new());
        for row in 0..rows.len() {
            line.clear();
            if self.as_array {
                line.push(if self.started { b',' } else { b'[' });
            }
            if rows.layout == Layout::Documents {
                columns.iter().for_each(|document| document.cell(row).write_json(&mut line));
            } else {
                line.push(b'{');
                for (index, column) in columns.iter().enumerate() {
                    line.extend((index > 0).then_some(b','));
                    Cell::String(column.name()).write_json(&mut line);
                    line.push(b':');
                    column.cell(row).write_json(&mut line);
                }
                line.push(b'}');
            }
            line.push(b'\n');
            match self.encoding.encode(&String::from_utf8_lossy(&line)) {
                Ok(bytes) => {
                    if !std::mem::replace(&mut self.started, true) {
                        out.extend_from_slice(&self.encoding.mark());
                    }
                    out.extend_from_slice(&bytes);
                }
                Err(cause) => rejected.push(rows.reject(row, None, "InvalidEncoding", cause)),
            }
        }
        Ok(rejected)
    }

    pub fn ending(&self) -> Vec<u8> {
        let encode = |text| self.encoding.encode(text).unwrap_or_default();
        match (self.as_array, self.started) {
            (true, true) => encode("]\n").into(),
            (true, false) => [self.encoding.mark(), encode("[]\n")].concat(),
            (false, _) => Vec::new(),
        }
    }
}
