//! Finds the first statement that needs a feature which the target lacks.

use super::{Unsupported, layout::has_wide_atomics, usage::Usage};
use crate::{Barrier, Builtin, Kernel, Kind, Op, Target, Type, ValueId, walk};

const SUBGROUPS: &str = "subgroup operations";
const FRAGMENTS: &str = "matrix fragments";
const WIDE_ATOMICS: &str = "64-bit atomics";

pub(super) fn check(kernel: &Kernel, target: &Target, usage: &Usage) -> Result<(), Unsupported> {
    let support = Support { kernel, target, usage };
    let mut result = Ok(());
    walk(&kernel.body, &mut |statement| {
        if result.is_ok()
            && usage.is_live(kernel, &statement.kind)
            && let Some(feature) = support.lacks(&statement.kind)
        {
            let message = format!("the kernel needs {feature}, which the device does not have");
            result = Err(Unsupported { message, location: statement.location });
        }
    });
    result
}

struct Support<'a> {
    kernel: &'a Kernel,
    target: &'a Target,
    usage: &'a Usage,
}

impl Support<'_> {
    fn lacks(&self, kind: &Kind) -> Option<&'static str> {
        let mut values = kind.operands();
        match *kind {
            Kind::Let(id) if self.is_lacking_atomic(id) => return Some(WIDE_ATOMICS),
            Kind::Let(id) => values.extend(self.kernel.value(id).op.operands().into_iter().chain([id])),
            Kind::Declare(variable, _) if self.is_lacking_fragment(self.kernel.variables[variable.index()].ty) => {
                return Some(FRAGMENTS);
            }
            Kind::Barrier(Barrier::Subgroup) if self.target.subgroups.is_none() => return Some(SUBGROUPS),
            _ => {}
        }
        values.into_iter().find_map(|id| self.lacks_for_value(id))
    }

    fn is_lacking_fragment(&self, ty: Type) -> bool {
        matches!(ty, Type::Fragment(_)) && self.target.fragments.is_none()
    }

    fn lacks_for_value(&self, id: ValueId) -> Option<&'static str> {
        use Builtin::{SubgroupId, SubgroupLane, SubgroupSize};
        let value = self.kernel.value(id);
        match value.op {
            _ if self.is_lacking_fragment(value.ty) => Some(FRAGMENTS),
            Op::Subgroup(..) | Op::Builtin(SubgroupId | SubgroupLane | SubgroupSize) => {
                self.target.subgroups.is_none().then_some(SUBGROUPS)
            }
            _ => None,
        }
    }

    /// Any target can add integers word by word, if nothing asks what they held before.
    fn is_lacking_atomic(&self, id: ValueId) -> bool {
        let value = self.kernel.value(id);
        let is_wide = matches!(value.op, Op::Atomic(..)) && value.ty.bits() == 64;
        is_wide && !has_wide_atomics(self.target) && (value.ty == Type::F64 || self.usage.is_used(id))
    }
}
