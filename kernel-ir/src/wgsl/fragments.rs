//! Matrix fragments, as wgpu's cooperative matrices.

use super::{expr::Expr, printer::Printer};
use crate::{Format, FragmentAccess, Role, ValueId};

impl Printer<'_> {
    /// Only sums are held in variables.
    pub fn fragment_type(&self, role: Role) -> String {
        self.fragment_of(Format::F32, role)
    }

    /// Operands of `f32` stand for bf16: see [`crate::Fragments::bf16`].
    fn fragment_of(&self, format: Format, role: Role) -> String {
        let size = self.target.fragments.expect("the target was checked for fragments").size;
        let scalar = if format == Format::F16 { "f16" } else { "f32" };
        let role = match role {
            Role::Left => "A",
            Role::Right => "B",
            Role::Sum => "C",
        };
        format!("coop_mat{size}x{size}<{scalar}, {role}>")
    }

    pub fn fragment_load(&self, role: Role, access: FragmentAccess) -> Expr {
        let function = if access.row_major { "coopLoadT" } else { "coopLoad" };
        let ty = self.fragment_of(self.array(access.memory).format, role);
        Expr::call(format_args!("{function}<{ty}>"), self.pointer_and_stride(access))
    }

    pub fn fragment_store(&self, access: FragmentAccess, value: ValueId) -> Expr {
        let [pointer, stride] = self.pointer_and_stride(access);
        Expr::call(if access.row_major { "coopStoreT" } else { "coopStore" }, [self.value(value), pointer, stride])
    }

    /// Both count elements, which may be vectors.
    fn pointer_and_stride(&self, access: FragmentAccess) -> [Expr; 2] {
        let array = self.array(access.memory);
        let width = array.element.shape.bytes() / array.format.bytes();
        let index = self.value(access.index).times(u32::from(access.lanes) / width);
        [self.element(access.memory, index).prefix("&"), Expr::u32(access.stride / width)]
    }
}
