//! Holds rows on disk until their schema is final.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, Write};

use gristmill_connector_api::{Meter, Result, Scratch};
use gristmill_rows::{BatchDecoder, BatchEncoder, Layout, Origin, Rows, SchemaUnion, Unit};

/// Its file has no name, so it is gone when the spool is dropped or the process dies.
pub struct Spool {
    file: BufWriter<File>,
    encoder: BatchEncoder,
    union: SchemaUnion,
    batches: u64,
}

impl Spool {
    pub fn new() -> Result<Self> {
        let file = BufWriter::new(tempfile::tempfile().map_err(Scratch::failure)?);
        Ok(Self { file, encoder: BatchEncoder::default(), union: SchemaUnion::new(), batches: 0 })
    }

    pub fn push(&mut self, rows: &Rows) -> Result<()> {
        self.union.add(rows.batch.schema_ref())?;
        let (schema, batch) = self.encoder.encode(&rows.batch)?;
        let positions: Vec<u8> =
            rows.origin.positions.iter().flat_map(|position| position.to_le_bytes()).collect();
        let lines = [u8::from(rows.origin.unit == Unit::Line)];
        for frame in [&schema.unwrap_or_default(), &batch, &positions, rows.origin.name.as_bytes(), &lines] {
            let length = (frame.len() as u64).to_le_bytes();
            self.file
                .write_all(&length)
                .and_then(|()| self.file.write_all(frame))
                .map_err(Scratch::failure)?;
        }
        self.batches += 1;
        Ok(())
    }

    /// Gives back every batch, in order and in one schema.
    pub fn drain(self, meter: &Meter, mut take: impl FnMut(Rows) -> Result<()>) -> Result<()> {
        self.union.finish().1.into_iter().for_each(|warning| meter.warn(warning));
        let mut file =
            BufReader::new(self.file.into_inner().map_err(|error| Scratch::failure(error.into_error()))?);
        file.rewind().map_err(Scratch::failure)?;
        let mut frame = || {
            let mut length = [0; 8];
            file.read_exact(&mut length).map_err(Scratch::failure)?;
            let mut frame = vec![0; u64::from_le_bytes(length) as usize];
            file.read_exact(&mut frame).map(|()| frame).map_err(Scratch::failure)
        };
        let mut decoder = BatchDecoder::default();
        for _ in 0..self.batches {
            let [schema, batch, positions, name, lines] = [frame()?, frame()?, frame()?, frame()?, frame()?];
            if !schema.is_empty() {
                decoder.change_schema(schema)?;
            }
            let origin = Origin {
                name: String::from_utf8_lossy(&name).into_owned(),
                unit: if lines == [1] { Unit::Line } else { Unit::Row },
                positions: positions.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect(),
            };
            take(Rows {
                layout: Layout::Columns,
                batch: self.union.conform(&decoder.decode(batch)?)?,
                origin,
            })?;
        }
        Ok(())
    }
}
