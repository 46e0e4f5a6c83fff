//! Matrix fragments, as wgpu's cooperative matrices.

use super::{expr::Expr, printer::Printer};
use crate::{Format, FragmentAccess, Role, Spread, ValueId};

/// WGSL cannot reach a fragment's elements. A shader calls these functions, and the device mends the calls in its SPIR-V.
pub(super) const STAND_INS: [&str; 4] = ["fragment_element", "sum_of", "left_of_f16", "left_of_bf16"];

fn matrix_type(size: u32, format: Format, role: Role) -> String {
    let scalar = if format == Format::F16 { "f16" } else { "f32" };
    let role = match role {
        Role::Left => "A",
        Role::Right => "B",
        Role::Sum => "C",
    };
    format!("coop_mat{size}x{size}<{scalar}, {role}>")
}

/// The declaration of each of [`STAND_INS`], for fragments of this size.
pub(super) fn stand_ins(size: u32) -> [String; 4] {
    let sum = matrix_type(size, Format::F32, Role::Sum);
    let elements = Vec::from_iter((0..Spread::ELEMENTS).map(|position| format!("e{position}: f32"))).join(", ");
    let maker = |name, ty| format!("fn {name}({elements}) -> {ty} {{\n    var unset: {ty};\n    return unset;\n}}\n");
    [
        format!("fn {}(sum: {sum}, position: u32) -> f32 {{\n    return 0.0;\n}}\n", STAND_INS[0]),
        maker(STAND_INS[1], sum),
        maker(STAND_INS[2], matrix_type(size, Format::F16, Role::Left)),
        maker(STAND_INS[3], matrix_type(size, Format::Bf16, Role::Left)),
    ]
    .map(|function| format!("// Stands for instructions that WGSL lacks.\n{function}"))
}

impl Printer<'_> {
    /// Only sums are held in variables.
    pub fn fragment_type(&self, role: Role) -> String {
        self.fragment_of(Format::F32, role)
    }

    /// Operands of `f32` stand for bf16: see [`crate::Fragments::bf16`].
    fn fragment_of(&self, format: Format, role: Role) -> String {
        matrix_type(self.target.fragments.expect("the target was checked for fragments").size, format, role)
    }

    pub fn fragment_element(&self, sum: ValueId, position: u8) -> Expr {
        Expr::call(STAND_INS[0], [self.value(sum), Expr::u32(position.into())])
    }

    pub fn fragment_of_elements(&self, format: Format, elements: [ValueId; Spread::ELEMENTS]) -> Expr {
        let which = match format {
            Format::F16 => 2,
            Format::Bf16 => 3,
            _ => 1,
        };
        Expr::call(STAND_INS[which], elements.map(|element| self.value(element)))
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
