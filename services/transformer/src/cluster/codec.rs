//! Our nodes and functions in the plans that a scheduler sends to its executors.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use datafusion::common::{DataFusionError, Result, internal_datafusion_err, not_impl_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use gristmill_flow_functions::NullCounter;
use gristmill_proto::v1::plan_node::Kind;
use gristmill_proto::v1::{PlanFunction, PlanNode};
use prost::Message;

use super::ends::{End, EndExec, Read};
use super::task::{Link, Task};
use super::{Functions, JobTable, wire};
use crate::engine::TallyExec;

pub(super) fn external(error: impl std::error::Error + Send + Sync + 'static) -> DataFusionError {
    DataFusionError::External(error.into())
}

pub(super) fn for_ballista(physical: Arc<dyn PhysicalExtensionCodec>) -> BallistaCodec {
    BallistaCodec::new(Arc::new(BallistaLogicalExtensionCodec::default()), physical)
}

/// The driver's.
pub(super) struct Encoder {
    pub functions: Arc<Functions>,
    pub tables: Vec<JobTable>,
    /// The flow's own, in the order of their numbers.
    pub counters: Mutex<Vec<Arc<AtomicU64>>>,
}

impl Encoder {
    pub fn counters(&self) -> MutexGuard<'_, Vec<Arc<AtomicU64>>> {
        self.counters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn number(&self, counter: &Arc<AtomicU64>) -> u32 {
        let mut all = self.counters();
        all.iter().position(|own| Arc::ptr_eq(own, counter)).unwrap_or_else(|| {
            all.push(counter.clone());
            all.len() - 1
        }) as u32
    }
}

/// One that the optimiser has brought in is DataFusion's own, and travels by its name.
fn encode_function(position: Option<usize>, counter: Option<u32>, buffer: &mut Vec<u8>) -> Result<()> {
    let Some(position) = position else { return Ok(()) };
    // With its length, so that it is never empty.
    PlanFunction { position: position as u32, counter }.encode_length_delimited(buffer).map_err(external)
}

fn decode_function<T>(all: &[Arc<T>], name: &str, buffer: &[u8]) -> Result<(Arc<T>, Option<u32>)> {
    let found = PlanFunction::decode_length_delimited(buffer).ok();
    let found = found.and_then(|own| Some((all.get(own.position as usize)?.clone(), own.counter)));
    found.ok_or_else(|| internal_datafusion_err!("The function '{name}' is unknown."))
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Encoder")
    }
}

impl PhysicalExtensionCodec for Encoder {
    fn try_decode(
        &self,
        _: &[u8],
        _: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        not_impl_err!("A scheduler takes no encoded plan.")
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        buffer: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let kind =
            match (node.downcast_ref::<TallyExec>(), node.downcast_ref::<EndExec>().map(|own| &own.end)) {
                (Some(tally), _) => Kind::Tally(self.number(&tally.rows)),
                (_, Some(End::Deliver)) => Kind::Deliver(Default::default()),
                (_, Some(End::Read(Read { wire: read, schema, filter }))) => {
                    let mut read = read.clone();
                    read.columns = Some(wire::encode_schema(schema.clone()).map_err(external)?);
                    if let Some(filter) = filter {
                        read.filter = converter.physical_expr_to_proto(filter, self)?.encode_to_vec().into();
                    }
                    if let JobTable::Files(files) = &self.tables[read.table as usize] {
                        read.counter = self.number(files.rows());
                    }
                    Kind::Read(read)
                }
                (None, None | Some(End::Stage)) => {
                    let mut own = Vec::new();
                    BallistaPhysicalExtensionCodec::default().try_encode(node, &mut own, converter)?;
                    Kind::Ballista(own.into())
                }
            };
        PlanNode { kind: Some(kind) }.encode(buffer).map_err(external)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, buffer: &mut Vec<u8>) -> Result<()> {
        let counter = NullCounter::of(function).map(|own| self.number(&own.count));
        // Two kernels that are equal may differ in what they know of their arguments, such as a decimal's scale.
        let position =
            self.functions.scalars.iter().position(|own| Arc::ptr_eq(own.inner(), function.inner()));
        encode_function(position, counter, buffer)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, buffer: &mut Vec<u8>) -> Result<()> {
        encode_function(self.functions.aggregates.iter().position(|own| **own == *function), None, buffer)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, buffer: &mut Vec<u8>) -> Result<()> {
        encode_function(self.functions.windows.iter().position(|own| **own == *function), None, buffer)
    }
}

/// An executor's. Ballista decodes one plan at a time, and then has it made into a task.
pub(super) struct Decoder {
    functions: Arc<Functions>,
    link: Arc<Link>,
    /// The one whose plan is being decoded.
    task: Mutex<Option<Arc<Task>>>,
}

impl Decoder {
    pub fn new(functions: Arc<Functions>, link: Arc<Link>) -> Self {
        Self { functions, link, task: Mutex::default() }
    }

    fn task(&self) -> Arc<Task> {
        self.task
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert_with(|| Task::new(self.link.clone()))
            .clone()
    }

    /// The task for which the last plan reads and counts.
    pub fn finish(&self) -> Arc<Task> {
        let task = self.task();
        self.task.lock().unwrap_or_else(PoisonError::into_inner).take();
        task
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Decoder")
    }
}

impl PhysicalExtensionCodec for Decoder {
    fn try_decode(
        &self,
        buffer: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let task = self.task();
        match (PlanNode::decode(buffer).map_err(external)?.kind, inputs) {
            (Some(Kind::Ballista(own)), _) => {
                BallistaPhysicalExtensionCodec::default().try_decode(&own, inputs, context, converter)
            }
            (Some(Kind::Tally(number)), [input]) => {
                Ok(Arc::new(TallyExec { input: input.clone(), rows: task.counter(number) }))
            }
            (Some(Kind::Deliver(_)), [input]) => Ok(EndExec::over(input.clone(), End::Deliver, Some(task))),
            (Some(Kind::Read(read)), [input]) => {
                let filter =
                    self.link.files.get(&read.table).filter(|_| !read.filter.is_empty()).map(|files| {
                        let filter = Message::decode(read.filter.clone()).map_err(external)?;
                        converter.proto_to_physical_expr(
                            &filter,
                            files.schema(),
                            &PhysicalPlanDecodeContext::new(context, self),
                        )
                    });
                let (schema, filter) =
                    (wire::decode_schema(read.columns.clone()).map_err(external)?, filter.transpose()?);
                Ok(EndExec::over(input.clone(), End::Read(Read { wire: read, schema, filter }), Some(task)))
            }
            _ => not_impl_err!("A node of the plan is unknown."),
        }
    }

    fn try_encode(
        &self,
        _: Arc<dyn ExecutionPlan>,
        _: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        not_impl_err!("An executor sends no plan.")
    }

    fn try_decode_udf(&self, name: &str, buffer: &[u8]) -> Result<Arc<ScalarUDF>> {
        let (function, counter) = decode_function(&self.functions.scalars, name, buffer)?;
        let counting = NullCounter::of(&function)
            .zip(counter)
            .map(|(own, number)| own.counting_in(self.task().counter(number)));
        Ok(counting.map_or(function, Arc::new))
    }

    fn try_decode_udaf(&self, name: &str, buffer: &[u8]) -> Result<Arc<AggregateUDF>> {
        Ok(decode_function(&self.functions.aggregates, name, buffer)?.0)
    }

    fn try_decode_udwf(&self, name: &str, buffer: &[u8]) -> Result<Arc<WindowUDF>> {
        Ok(decode_function(&self.functions.windows, name, buffer)?.0)
    }
}
