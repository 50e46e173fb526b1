//! A function of our own as one of DataFusion's, and what it needs to read and build arrays.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, BooleanArray, BooleanBufferBuilder, ListArray,
    MapArray, PrimitiveArray, StringBuilder, UInt32Array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{interleave, take};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{DataFusionError, Result as Engine, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::{Result, Typed};

pub(crate) type Outcome = Engine<ArrayRef>;

/// Two with the same name, type and arguments must do the same, since the engine may take one for the other.
struct Kernel {
    name: String,
    kind: DataType,
    signature: Signature,
    run: Box<dyn Fn(&Call) -> Outcome + Send + Sync>,
}

pub(crate) fn kernel(
    name: &str,
    arguments: Vec<Typed>,
    kind: DataType,
    run: impl Fn(&Call) -> Outcome + Send + Sync + 'static,
) -> Result<Typed> {
    Kernel::call(name.to_owned(), Volatility::Immutable, arguments, kind, Box::new(run))
}

/// One whose closure has state, so that it equals no other. One that `varies` is evaluated once for each row.
pub(crate) fn unique_kernel(
    name: &str,
    varies: bool,
    arguments: Vec<Typed>,
    kind: DataType,
    run: impl Fn(&Call) -> Outcome + Send + Sync + 'static,
) -> Result<Typed> {
    let volatility = if varies { Volatility::Volatile } else { Volatility::Immutable };
    Kernel::call(unique(name), volatility, arguments, kind, Box::new(run))
}

/// A flow is bound on one thread. On a new thread it gets the same names in every process.
pub(crate) fn unique(name: &str) -> String {
    thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
    format!("{name}#{}", NEXT.replace(NEXT.get() + 1))
}

pub(crate) fn failure(message: String) -> DataFusionError {
    DataFusionError::Execution(message)
}

impl Kernel {
    fn call(
        name: String,
        volatility: Volatility,
        arguments: Vec<Typed>,
        kind: DataType,
        run: Box<dyn Fn(&Call) -> Outcome + Send + Sync>,
    ) -> Result<Typed> {
        let signature = match arguments.len() {
            0 => Signature::nullary(volatility),
            count => Signature::any(count, volatility),
        };
        // The engine knows some functions by their names.
        let function = ScalarUDF::new_from_impl(Self {
            name: format!("flow {name}"),
            kind: kind.clone(),
            signature,
            run,
        });
        Typed::new(function.call(arguments.into_iter().map(|own| own.expr).collect()), kind)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.kind) == (&other.name, &other.kind)
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Engine<DataType> {
        Ok(self.kind.clone())
    }

    fn invoke_with_args(&self, given: ScalarFunctionArgs) -> Engine<ColumnarValue> {
        let arguments =
            given.args.into_iter().map(|value| value.into_array(1)).collect::<Engine<Vec<_>>>()?;
        (self.run)(&Call { arguments: &arguments, rows: given.number_rows, kind: &self.kind })
            .map(ColumnarValue::Array)
    }
}

/// One batch of a kernel's work. A constant argument has one row, which stands for all.
pub(crate) struct Call<'a> {
    pub arguments: &'a [ArrayRef],
    pub rows: usize,
    /// The result's.
    pub kind: &'a DataType,
}

/// Where an argument has the value of a row, unless that is null.
#[inline]
fn place(array: &impl Array, row: usize) -> Option<usize> {
    Some(row.min(array.len() - 1)).filter(|&at| array.is_valid(at))
}

/// The patterns of a batch, each compiled once.
pub(crate) struct Compiled<T> {
    patterns: Vec<T>,
    of_rows: Vec<Option<usize>>,
}

impl<T> Compiled<T> {
    pub fn at(&self, row: usize) -> Option<&T> {
        self.patterns.get(self.of_rows[row.min(self.of_rows.len() - 1)]?)
    }
}

/// The lists or the maps of an argument.
pub(crate) struct Spans<'a> {
    /// For maps, their entries.
    pub items: ArrayRef,
    offsets: &'a [i32],
    nulls: Option<&'a NullBuffer>,
}

impl<'a> Spans<'a> {
    pub fn of(array: &'a ArrayRef) -> Self {
        let (items, offsets) = match array.as_map_opt() {
            Some(maps) => (Arc::new(maps.entries().clone()) as ArrayRef, maps.value_offsets()),
            None => (array.as_list::<i32>().values().clone(), array.as_list::<i32>().value_offsets()),
        };
        Self { items, offsets, nulls: array.nulls() }
    }

    /// The positions of a row's items.
    pub fn at(&self, row: usize) -> Option<Range<usize>> {
        let row = row.min(self.offsets.len() - 2);
        self.nulls
            .is_none_or(|nulls| nulls.is_valid(row))
            .then(|| self.offsets[row] as usize..self.offsets[row + 1] as usize)
    }
}

/// Lists or maps of `kind`, with so many of `items` in each. `None` is null.
pub(crate) fn nest(kind: &DataType, lengths: &[Option<usize>], items: ArrayRef) -> Outcome {
    if i32::try_from(items.len()).is_err() {
        return exec_err!("The arrays of one batch have over two billion items.");
    }
    let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
    let nulls = Some(lengths.iter().map(Option::is_some).collect());
    Ok(match kind {
        DataType::List(item) => Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls)?),
        DataType::Map(entry, _) => {
            Arc::new(MapArray::try_new(entry.clone(), offsets, items.as_struct().clone(), nulls, false)?)
        }
        _ => return exec_err!("{kind} has no items."),
    })
}

/// `None` gives null.
pub(crate) fn pick(items: &dyn Array, positions: impl IntoIterator<Item = Option<usize>>) -> Outcome {
    let positions: UInt32Array = positions.into_iter().map(|at| at.map(|at| at as u32)).collect();
    if items.is_empty() {
        return Ok(datafusion::arrow::array::new_null_array(items.data_type(), positions.len()));
    }
    Ok(take(items, &positions, None)?)
}

impl<'a> Call<'a> {
    /// With a value for every row.
    pub fn array(&self, index: usize) -> Outcome {
        let array = &self.arguments[index];
        if array.len() == self.rows { Ok(array.clone()) } else { pick(array, vec![Some(0); self.rows]) }
    }

    pub fn texts(&self, index: usize) -> impl Fn(usize) -> Option<&'a str> + use<'a> {
        let array = self.arguments[index].as_string::<i32>();
        move |row| place(array, row).map(|at| array.value(at))
    }

    pub fn bytes(&self, index: usize) -> impl Fn(usize) -> Option<&'a [u8]> + use<'a> {
        let array = self.arguments[index].as_binary::<i32>();
        move |row| place(array, row).map(|at| array.value(at))
    }

    pub fn flags(&self, index: usize) -> impl Fn(usize) -> Option<bool> + use<'a> {
        let array = self.arguments[index].as_boolean();
        move |row| place(array, row).map(|at| array.value(at))
    }

    pub fn values<T: ArrowPrimitiveType>(
        &self,
        index: usize,
    ) -> impl Fn(usize) -> Option<T::Native> + use<'a, T> {
        let array = self.arguments[index].as_primitive::<T>();
        let (values, nulls) = (&array.values()[..], array.nulls().filter(|nulls| nulls.null_count() > 0));
        move |row| {
            let at = row.min(values.len() - 1);
            nulls.is_none_or(|nulls| nulls.is_valid(at)).then(|| values[at])
        }
    }

    pub fn wholes(&self, index: usize) -> impl Fn(usize) -> Option<i64> + use<'a> {
        self.values::<Int64Type>(index)
    }

    pub fn spans(&self, index: usize) -> Spans<'a> {
        Spans::of(&self.arguments[index])
    }

    pub fn compiled<T>(&self, index: usize, compile: impl Fn(&str) -> Result<T>) -> Engine<Compiled<T>> {
        let (mut known, mut compiled) =
            (HashMap::new(), Compiled { patterns: Vec::new(), of_rows: Vec::new() });
        for text in self.arguments[index].as_string::<i32>() {
            if let Some(text) = text.filter(|text| !known.contains_key(text)) {
                known.insert(text, compiled.patterns.len());
                compiled.patterns.push(compile(text).map_err(failure)?);
            }
            compiled.of_rows.push(text.map(|text| known[text]));
        }
        Ok(compiled)
    }

    pub fn make_values<T: ArrowPrimitiveType>(
        &self,
        mut each: impl FnMut(usize) -> Option<T::Native>,
    ) -> Outcome {
        let mut nulls = None;
        let mut null_at = |row| {
            let all_valid = || {
                let mut bits = BooleanBufferBuilder::new(self.rows);
                bits.append_n(self.rows, true);
                bits
            };
            nulls.get_or_insert_with(all_valid).set_bit(row, false);
            T::Native::default()
        };
        let values: Vec<_> = (0..self.rows).map(|row| each(row).unwrap_or_else(|| null_at(row))).collect();
        let array = PrimitiveArray::<T>::new(values.into(), nulls.map(|mut bits| bits.finish().into()));
        Ok(Arc::new(array.with_data_type(self.kind.clone())))
    }

    pub fn make_flags(&self, each: impl FnMut(usize) -> Option<bool>) -> Outcome {
        Ok(Arc::new((0..self.rows).map(each).collect::<BooleanArray>()))
    }

    pub fn make_bytes(&self, each: impl FnMut(usize) -> Option<Vec<u8>>) -> Outcome {
        Ok(Arc::new((0..self.rows).map(each).collect::<BinaryArray>()))
    }

    /// `each` writes a row's text, or gives `None` for null.
    pub fn write_texts(&self, mut each: impl FnMut(usize, &mut String) -> Option<()>) -> Outcome {
        let (mut texts, mut text) = (StringBuilder::with_capacity(self.rows, self.rows * 8), String::new());
        for row in 0..self.rows {
            text.clear();
            let written = each(row, &mut text);
            if i32::try_from(texts.values_slice().len() + text.len()).is_err() {
                return exec_err!("The strings of one batch have over 2 GiB.");
            }
            texts.append_option(written.map(|()| &text));
        }
        Ok(Arc::new(texts.finish()))
    }

    pub fn make_texts<T: AsRef<str>>(&self, mut each: impl FnMut(usize) -> Option<T>) -> Outcome {
        self.write_texts(|row, out| each(row).map(|text| out.push_str(text.as_ref())))
    }

    /// `each` names a row's items, by their array among `sources` and their position in it.
    pub fn make_lists(
        &self,
        sources: &[&dyn Array],
        mut each: impl FnMut(usize, &mut Vec<(usize, usize)>) -> Option<()>,
    ) -> Outcome {
        let (mut chosen, mut lengths) = (Vec::new(), Vec::new());
        for row in 0..self.rows {
            let start = chosen.len();
            lengths.push(each(row, &mut chosen).map(|()| chosen.len() - start));
            chosen.truncate(start + lengths[row].unwrap_or(0));
        }
        nest(self.kind, &lengths, interleave(sources, &chosen)?)
    }
}
