//! Counts the values that a conversion has made null.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::{and, is_not_null, is_null};
use datafusion::arrow::datatypes::DataType::{self, List, Struct};
use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::Result as Engine;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::kernel::{Spans, pick, unique};
use crate::{Result, Typed, types};

/// Takes a value from before its conversion and from after, and gives the second.
#[derive(Clone, Debug)]
pub struct NullCounter {
    name: String,
    signature: Signature,
    pub count: Arc<AtomicU64>,
}

pub fn counting_nulls(before: Typed, after: Typed, count: Arc<AtomicU64>) -> Result<Typed> {
    let (name, signature) = (unique("flow count nulls"), Signature::any(2, Volatility::Volatile));
    let function = ScalarUDF::new_from_impl(NullCounter { name, signature, count });
    Typed::new(function.call(vec![before.expr, after.expr]), after.kind)
}

/// With those within structures and arrays.
fn lost_values(before: &ArrayRef, after: &ArrayRef) -> Engine<usize> {
    match (before.data_type(), after.data_type()) {
        (Struct(own), Struct(wanted)) => {
            let member = |(field, after): (&FieldRef, &ArrayRef)| {
                let at = types::position(own, field.name());
                at.map_or(Ok(0), |at| lost_values(before.as_struct().column(at), after))
            };
            wanted.iter().zip(after.as_struct().columns()).map(member).sum()
        }
        (List(_), List(_)) => {
            let [before, after] = [before, after].map(|lists| {
                let spans = Spans::of(lists);
                pick(&spans.items, (0..lists.len()).filter_map(|row| spans.at(row)).flatten().map(Some))
            });
            lost_values(&before?, &after?)
        }
        _ if after.null_count() == 0 || before.len() != after.len() => Ok(0),
        _ => Ok(and(&is_not_null(before)?, &is_null(after)?)?.true_count()),
    }
}

impl NullCounter {
    pub fn of(function: &ScalarUDF) -> Option<&Self> {
        function.inner().downcast_ref()
    }

    /// The same function with another count.
    pub fn counting_in(&self, count: Arc<AtomicU64>) -> ScalarUDF {
        ScalarUDF::new_from_impl(Self { count, ..self.clone() })
    }
}

impl PartialEq for NullCounter {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for NullCounter {}

impl Hash for NullCounter {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for NullCounter {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Engine<DataType> {
        Ok(arguments[1].clone())
    }

    fn invoke_with_args(&self, given: ScalarFunctionArgs) -> Engine<ColumnarValue> {
        let [before, after] = [0, 1].map(|at| given.args[at].to_array(given.number_rows));
        let after = after?;
        self.count.fetch_add(lost_values(&before?, &after)? as u64, Ordering::Relaxed);
        Ok(ColumnarValue::Array(after))
    }
}
