//! The rows of a cache sink, for `#lookup`, `#mlookup`, `#output` and `#outputs`.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, StructArray};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::ScalarValue;

use crate::function::check_count;
use crate::kernel::{nest, pick, unique_kernel};
use crate::typed::message;
use crate::{Result, Typed, types};

pub const NAMES: [&str; 4] = ["lookup", "mlookup", "output", "outputs"];

pub struct Cache {
    rows: ArrayRef,
    keys: Vec<ArrayRef>,
    converter: RowConverter,
    by_key: HashMap<Box<[u8]>, Vec<usize>>,
}

impl Cache {
    /// `keys` are positions among the members of `rows`.
    pub fn new(rows: StructArray, keys: &[usize]) -> Result<Arc<Self>> {
        let keys: Vec<_> = keys.iter().map(|&key| rows.column(key).clone()).collect();
        let converter =
            RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect());
        let (converter, mut by_key) =
            (converter.map_err(|cause| cause.to_string())?, HashMap::<_, Vec<_>>::new());
        for (row, key) in
            converter.convert_columns(&keys).map_err(|cause| cause.to_string())?.iter().enumerate()
        {
            if keys.iter().all(|own| own.is_valid(row)) {
                by_key.entry(key.as_ref().into()).or_default().push(row);
            }
        }
        Ok(Arc::new(Self { rows: Arc::new(rows), keys, converter, by_key }))
    }

    /// `name` is one of [`NAMES`].
    pub fn call(self: Arc<Self>, name: &str, values: Vec<Typed>) -> Result<Typed> {
        let (row, is_many) = (self.rows.data_type().clone(), ["mlookup", "outputs"].contains(&name));
        let kind = if is_many { types::list(row) } else { row };
        if name.starts_with("output") {
            check_count(name, values.len(), 0, 0)?;
            let all = if is_many {
                nest(&kind, &[Some(self.rows.len())], self.rows.clone())
            } else {
                pick(&self.rows, [Some(0)])
            };
            return all
                .and_then(|all| ScalarValue::try_from_array(&all, 0))
                .map(Typed::literal)
                .map_err(message);
        } else if self.keys.is_empty() {
            return Err(format!("{name}() needs a cache sink with keys. Give it some, or use outputs()."));
        }
        check_count(name, values.len(), self.keys.len(), self.keys.len())?;
        let values = values
            .into_iter()
            .zip(&self.keys)
            .map(|(value, key)| value.to(key.data_type()))
            .collect::<Result<_>>()?;
        unique_kernel(name, false, values, kind, move |call| {
            let keys = (0..self.keys.len()).map(|index| call.array(index)).collect::<Result<Vec<_>, _>>()?;
            let keys = self.converter.convert_columns(&keys)?;
            let found = |row: usize| self.by_key.get(keys.row(row).as_ref());
            if !is_many {
                return pick(&self.rows, (0..call.rows).map(|row| found(row)?.first().copied()));
            }
            call.make_lists(&[&self.rows], |row, items| {
                found(row).map(|rows| items.extend(rows.iter().map(|&at| (0, at))))
            })
        })
    }
}
