//! The state of printing, and the statements that name values.

use super::{
    control::Construct, expr::Expr, layout, layout::Element, names::Names, pools::Pools, shape::Shape, usage::Usage,
};
use crate::{Format, Kernel, MemoryId, Op, Target, Type, ValueId, VariableId};
use std::fmt::Display;

/// A memory as the shader reaches it.
pub(super) struct Array {
    pub name: String,
    pub format: Format,
    pub element: Element,
    /// For workgroup memory: an index into [`Printer::pools`], and the element of that pool at which it starts.
    pub home: Option<(usize, u32)>,
}

/// A `var<workgroup>`. One that holds a single array has that array's name.
pub(super) struct Declaration {
    pub name: String,
    pub element: Element,
    pub len: u32,
    pub members: Vec<MemoryId>,
}

pub(super) struct Printer<'a> {
    pub kernel: &'a Kernel,
    pub target: &'a Target,
    pub usage: &'a Usage,
    pub names: Names,
    /// For each memory that is used.
    pub arrays: Vec<Option<Array>>,
    pub pools: Vec<Declaration>,
    pub parameters: Vec<String>,
    /// The name of each value that has been given one.
    pub values: Vec<Option<String>>,
    pub variables: Vec<String>,
    /// The WGSL loops around the next line, the innermost last.
    pub constructs: Vec<Construct>,
    /// The body of `main`, with its line ends.
    pub lines: Vec<String>,
    depth: usize,
}

/// Names the pools, and moves each workgroup array into its own.
fn declare(pools: Pools, arrays: &mut [Option<Array>], names: &mut Names) -> Vec<Declaration> {
    let declarations = pools.all.into_iter().enumerate().map(|(index, pool)| {
        let count = |bytes: u64| (bytes / u64::from(pool.element.shape.bytes())) as u32;
        let mut name = (pool.members.len() > 1).then(|| names.fresh("pool"));
        for (memory, bytes) in &pool.members {
            let array = arrays[memory.index()].as_mut().expect("only arrays that are accessed are in a pool");
            (array.element, array.home) = (pool.element, Some((index, count(bytes.start))));
            name.get_or_insert_with(|| array.name.clone());
        }
        let members = pool.members.iter().map(|(memory, _)| *memory).collect();
        Declaration { name: name.unwrap_or_default(), element: pool.element, len: count(pool.bytes), members }
    });
    declarations.collect()
}

impl<'a> Printer<'a> {
    pub fn new(kernel: &'a Kernel, target: &'a Target, usage: &'a Usage) -> Self {
        let (mut names, mut members) = (Names::default(), Names::default());
        let elements = layout::elements(kernel, target);
        let arrays = kernel.memories.iter().zip(&elements).map(|(memory, &element)| {
            Some(Array { element: element?, name: names.fresh(&memory.name), format: memory.format, home: None })
        });
        let mut arrays: Vec<_> = arrays.collect();
        let pools = declare(Pools::of(kernel, target, &elements), &mut arrays, &mut names);
        Self {
            kernel,
            target,
            usage,
            arrays,
            pools,
            names,
            parameters: kernel.parameters.iter().map(|name| members.fresh(name)).collect(),
            values: vec![None; kernel.values.len()],
            variables: vec![String::new(); kernel.variables.len()],
            constructs: Vec::new(),
            lines: Vec::new(),
            depth: 1,
        }
    }

    pub fn array(&self, memory: MemoryId) -> &Array {
        self.arrays[memory.index()].as_ref().expect("every memory that is accessed has an element")
    }

    pub fn ty(&self, id: ValueId) -> Type {
        self.kernel.value(id).ty
    }

    pub fn shape(&self, ty: Type) -> Shape {
        Shape::of(ty, self.target)
    }

    pub fn indentation(&self) -> String {
        "    ".repeat(self.depth)
    }

    pub fn line(&mut self, text: impl Display) {
        self.lines.push(format!("{}{text}\n", self.indentation()));
    }

    pub fn indented(&mut self, body: impl FnOnce(&mut Self)) {
        self.depth += 1;
        body(self);
        self.depth -= 1;
    }

    pub fn braced(&mut self, head: impl Display, body: impl FnOnce(&mut Self)) {
        self.line(format_args!("{head} {{"));
        self.indented(body);
        self.line("}");
    }

    pub fn guarded(&mut self, guard: Option<ValueId>, body: impl FnOnce(&mut Self)) {
        match guard {
            Some(guard) => self.braced(format_args!("if {}", self.value(guard)), body),
            None => body(self),
        }
    }

    /// Declares a name with `let` or `var`.
    pub fn declare(&mut self, keyword: &str, stem: &str, value: Expr) -> Expr {
        let name = self.names.fresh(stem);
        self.line(format_args!("{keyword} {name} = {value};"));
        Expr::atom(name)
    }

    /// Makes an expression cheap to repeat.
    pub fn bind(&mut self, stem: &str, value: Expr) -> Expr {
        if value.is_atom() { value } else { self.declare("let", stem, value) }
    }

    /// Prints a value that is not inlined.
    pub fn definition(&mut self, id: ValueId) {
        match self.kernel.value(id).op {
            Op::Load(access) => {
                let stem = format!("from_{}", self.array(access.memory).name);
                self.define(id, &stem, access.guard, self.packet_shape(id), |printer| printer.load(id, access));
            }
            Op::Atomic(op, access, value) => self.atomic(id, op, access, value),
            _ => self.define(id, "v", None, "", |printer| printer.operation(id)),
        }
    }

    /// Names a value, after `stem` if the author did not. Where the guard is false, it is the zero of `ty`.
    pub fn define(
        &mut self,
        id: ValueId,
        stem: &str,
        guard: Option<ValueId>,
        ty: impl Display,
        compute: impl FnOnce(&mut Self) -> Expr,
    ) {
        let name = self.names.fresh(self.usage.name(id).unwrap_or(stem));
        let keyword = if guard.is_some() { "" } else { "let " };
        if guard.is_some() {
            self.zeroed(&name, ty);
        }
        self.guarded(guard, |printer| {
            let value = compute(printer);
            printer.line(format_args!("{keyword}{name} = {value};"));
        });
        self.values[id.index()] = Some(name);
    }

    /// WGSL zeroes a variable each time that its declaration runs. Chromium on SwiftShader does so only the first time,
    /// unless the zero is spelled out. A target for a browser has no subgroups, whatever its limits.
    fn zeroed(&mut self, name: &str, ty: impl Display) {
        if !self.constructs.is_empty() && self.target.subgroups.is_none() {
            self.line(format_args!("var {name} = {ty}();"));
        } else {
            self.line(format_args!("var {name}: {ty};"));
        }
    }

    pub fn variable(&mut self, id: VariableId, initial: Option<ValueId>) {
        let variable = &self.kernel.variables[id.index()];
        let name = self.names.fresh(variable.name.unwrap_or("v"));
        match (initial, variable.ty) {
            (Some(value), _) => self.line(format_args!("var {name} = {};", self.value(value))),
            (None, Type::Fragment(role)) => self.zeroed(&name, self.fragment_type(role)),
            (None, ty) => self.zeroed(&name, self.shape(ty)),
        }
        self.variables[id.index()] = name;
    }
}
