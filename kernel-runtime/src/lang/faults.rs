//! How a running kernel reports bad data.

use super::{
    Val,
    trace::{build, with_trace},
};
use crate::{
    DType, OperatorScope,
    device::{FAULT_PARAMETER, FIRST_RECORD, Message, RECORD_PARAMETER, word},
    expansion::control::when,
};
use tilewright_ir::{Access, Atomic, Binary, Format, MemoryId, Space};

/// Reports a fault with this message, which spoils the tensors that the launch writes. The thread goes on.
pub fn raise(message: &str) {
    update(Atomic::Max, word::CODE, code(message, false));
}

/// As [`raise`], and the error also gives an index and the size that it lies outside of.
pub fn raise_out_of_range(message: &str, index: Val<i64>, size: Val<usize>) {
    let before = update(Atomic::Or, word::SIZE, word::CLAIMED.into());
    when(before.test(Binary::Eq, 0_u32.into()), || {
        let bits = index.cast::<u64>();
        update(Atomic::Max, word::CODE, code(message, true));
        update(Atomic::Or, word::INDEX_LOW, bits.cast());
        update(Atomic::Or, word::INDEX_HIGH, (bits >> Val::<u64>::from(32_u64)).cast());
        update(Atomic::Or, word::SIZE, size.cast());
    });
}

fn code(text: &str, has_index: bool) -> Val<u32> {
    let code = with_trace(|trace| {
        let message =
            Message { source: OperatorScope::current().unwrap_or(trace.kernel), text: text.into(), has_index };
        trace.device.as_ref().map_or(1, |device| device.fault_code(message))
    });
    Val::new(DType::U32, build(|builder| builder.hidden_constant(FAULT_PARAMETER, code)))
}

/// The memory that holds the device's records.
pub(crate) fn records() -> MemoryId {
    with_trace(|trace| *trace.faults.get_or_insert_with(|| trace.builder.memory("faults", Format::U32, Space::Storage)))
}

/// Changes a word of the launch's record, and gives what it was.
fn update(op: Atomic, word: usize, value: Val<u32>) -> Val<u32> {
    let memory = records();
    // The device puts the record's place here at each launch. An export has one record, and leaves it as it is.
    let record = Val::<u32>::new(DType::U32, build(|builder| builder.hidden_constant(RECORD_PARAMETER, FIRST_RECORD)));
    let index = record.binary(Binary::Sub, Val::<u32>::from(FIRST_RECORD - word as u32));
    let access = Access { memory, index: index.id(), lanes: 1, guard: None };
    let value = value.id();
    Val::new(DType::U32, build(|builder| builder.atomic(op, access, value)))
}
