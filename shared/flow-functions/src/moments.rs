//! Skewness and kurtosis, which DataFusion lacks.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType::Float64;
use datafusion::arrow::datatypes::Float64Type;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, AggregateUDF, Volatility, create_udaf};

/// The count, the mean, and the sums of the second to the fourth powers of the distances from it.
#[derive(Debug)]
pub(crate) struct Moment {
    is_kurtosis: bool,
    state: [f64; 5],
}

impl Moment {
    pub fn function(is_kurtosis: bool) -> Arc<AggregateUDF> {
        let new = Arc::new(move |_: datafusion::logical_expr::function::AccumulatorArgs| {
            Ok(Box::new(Self { is_kurtosis, state: [0.0; 5] }) as Box<dyn Accumulator>)
        });
        let name = if is_kurtosis { "kurtosis" } else { "skewness" };
        create_udaf(name, vec![Float64], Float64.into(), Volatility::Immutable, new, vec![Float64; 5].into())
            .into()
    }

    /// Pébay's formulas, which lose no digits to a large mean.
    fn merge(&mut self, [m, other_mean, b2, b3, b4]: [f64; 5]) {
        let [n, mean, a2, a3, a4] = self.state;
        let (delta, total) = (other_mean - mean, n + m);
        let share = if total == 0.0 { 0.0 } else { delta / total };
        self.state = [
            total,
            mean + share * m,
            a2 + b2 + delta * share * n * m,
            a3 + b3 + share * share * delta * n * m * (n - m) + 3.0 * share * (n * b2 - m * a2),
            a4 + b4
                + share.powi(3) * delta * n * m * (n * n - n * m + m * m)
                + 6.0 * share * share * (n * n * b2 + m * m * a2)
                + 4.0 * share * (n * b3 - m * a3),
        ];
    }
}

impl Accumulator for Moment {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        values[0]
            .as_primitive::<Float64Type>()
            .iter()
            .flatten()
            .for_each(|value| self.merge([1.0, value, 0.0, 0.0, 0.0]));
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        for row in 0..states[0].len() {
            self.merge(std::array::from_fn(|part| states[part].as_primitive::<Float64Type>().value(row)));
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(self.state.map(ScalarValue::from).into())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let [count, _, m2, m3, m4] = self.state;
        let value = if self.is_kurtosis {
            count * m4 / (m2 * m2) - 3.0
        } else {
            count.sqrt() * m3 / (m2 * m2 * m2).sqrt()
        };
        Ok(ScalarValue::Float64((m2 != 0.0).then_some(value)))
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}
