//! Subgroups of every size, and their fragments.

use super::checks::assert_fault;
use super::*;
use Binary::*;

const SUM: Type = Type::Fragment(Role::Sum);
const SUBGROUP_SIZES: [u32; 6] = [4, 8, 16, 32, 64, 128];

fn target(lanes: u32, size: u32) -> Target {
    let fragments = Some(Fragments { size, from_vectors: true, bf16: true, under_branches: true, spread: None });
    Target { subgroups: Some(Subgroups { min: lanes, max: lanes }), fragments, ..Target::interpreter() }
}

fn place(memory: MemoryId, index: ValueId, stride: u32) -> FragmentAccess {
    FragmentAccess { memory, index, lanes: 1, stride, row_major: true }
}

impl Draft {
    /// The first thread copies `len` scalars, and the others wait for it.
    fn copy(&mut self, to: MemoryId, from: MemoryId, len: u32) {
        let (id, end) = (self.builtin(Builtin::LocalId), self.u32(len));
        let is_first = self.with(Eq, id, 0);
        self.when(is_first, |k| {
            k.count_to(Label(0), end, |k, index| {
                let value = k.load(from, index);
                k.store(to, index, value);
            });
        });
        self.push(Kind::Barrier(Barrier::Workgroup));
    }

    /// Workgroup memory that holds a new buffer of f32.
    fn staged(&mut self, format: Format, len: u32) -> MemoryId {
        let (buffer, staged) = (self.buffer(Format::F32), self.memory("staged", format, Space::Workgroup { len }));
        self.copy(staged, buffer, len);
        staged
    }

    #[track_caller]
    fn fragment(&mut self, role: Role, access: FragmentAccess) -> ValueId {
        self.value(Type::Fragment(role), Op::FragmentLoad(role, access))
    }
}

#[test]
fn subgroups_have_the_size_of_the_target() {
    let mut k = Draft::new(200);
    let (out, id) = (k.buffer(Format::U32), k.builtin(Builtin::LocalId));
    let [subgroup, size] = [Builtin::SubgroupId, Builtin::SubgroupSize].map(|builtin| k.builtin(builtin));
    let (remainder, one) = (k.with(Rem, id, 3), k.u32(1));
    let takes_part = k.with(Ne, remainder, 0);
    let neighbour = k.value(Type::U32, Op::Subgroup(Subgroup::ShuffleXor(one), id));
    k.when(takes_part, |k| {
        let sum = k.value(Type::U32, Op::Subgroup(Subgroup::Sum, id));
        k.push(Kind::Store(Access { lanes: 4, ..at(out, id) }, [subgroup, size, neighbour, sum].into()));
    });
    let exact = SUBGROUP_SIZES.map(|size| (size, size, size));
    for (min, max, size) in exact.into_iter().chain([(4, 64, 16), (32, 64, 32)]) {
        let target = Target { subgroups: Some(Subgroups { min, max }), ..Target::interpreter() };
        let sum = |id: u32| (0..200).filter(|other| other % 3 != 0 && other / size == id / size).sum();
        let of_thread = |id| if id % 3 == 0 { [0; 4] } else { [id / size, size, id ^ 1, sum(id)] };
        let expected: Vec<_> = (0..200).flat_map(of_thread).collect();
        assert_eq!(k.run_for(&target, &[&[0; 800]], 1, true).unwrap(), expected, "{size}");
    }
}

#[test]
fn a_subgroup_barrier_orders_just_its_subgroup() {
    for size in SUBGROUP_SIZES {
        let run = |distance| {
            let mut k = Draft::new(1024);
            let (shared, id) = (k.shared(1024), k.builtin(Builtin::LocalId));
            k.store(shared, id, id);
            k.push(Kind::Barrier(Barrier::Subgroup));
            let other = k.with(Xor, id, distance);
            k.load(shared, other);
            k.run_for(&target(size, 8), &[], 1, true)
        };
        run(size - 1).unwrap();
        assert_fault(run(size), &["data race"]);
    }
}

/// Subgroup `s` of two adds `left[s] * right`, `rounds` times, to zeros, and then adds `sum`. `right` is column-major.
fn product(target: &Target, format: Format, rounds: u32, inputs: [&[f32]; 3], adds_apart: bool) -> Vec<f32> {
    let (size, lanes) = (target.fragments.unwrap().size, target.subgroups.unwrap().max);
    let (mut k, area) = (Draft::new(2 * lanes), size * size);
    let [left, right, sum] = [(format, 2 * area), (format, area), (Format::F32, area)].map(|(f, n)| k.staged(f, n));
    let (sums, out) = (k.memory("sums", Format::F32, Space::Workgroup { len: 2 * area }), k.buffer(Format::F32));
    let (subgroup, zero, rounds) = (k.builtin(Builtin::SubgroupId), k.u32(0), k.u32(rounds));
    let own = k.with(Mul, subgroup, area / 4);
    let own = |memory| FragmentAccess { lanes: 4, ..place(memory, own, size) };
    let left = k.fragment(Role::Left, own(left));
    let right = k.fragment(Role::Right, FragmentAccess { row_major: false, ..place(right, zero, size) });
    let (sum, zeros) = (k.fragment(Role::Sum, place(sum, zero, size)), k.value(SUM, Op::Constant(0)));
    let total = VariableId(0);
    k.0.variables.push(Variable { ty: SUM, name: None });
    k.push(Kind::Declare(total, (!adds_apart).then_some(sum)));
    k.count_to(Label(0), rounds, |k, _| {
        let old = k.value(SUM, Op::Read(total));
        let new = k.value(SUM, Op::FragmentMulAdd(left, right, old));
        k.push(Kind::Assign(total, new));
    });
    let total = k.value(SUM, Op::Read(total));
    let total = k.value(SUM, Op::FragmentAdd(total, if adds_apart { sum } else { zeros }));
    k.push(Kind::FragmentStore(own(sums), total));
    k.push(Kind::Barrier(Barrier::Workgroup));
    k.copy(out, sums, 2 * area);

    let [a, b, c] = inputs.map(|values| values.iter().map(|value| value.to_bits()).collect::<Vec<_>>());
    let run = |check| k.run_for(target, &[&a, &b, &c, &vec![0; 2 * area as usize]], 1, check).unwrap();
    assert_eq!(run(false), run(true));
    run(true).into_iter().map(f32::from_bits).collect()
}

#[test]
fn fragments_multiply_at_every_size() {
    let mut random = fastrand::Rng::with_seed(2);
    for (lanes, size) in SUBGROUP_SIZES.into_iter().flat_map(|lanes| [(lanes, 8), (lanes, 16)]) {
        let n = size as usize;
        let [a, b, c] = [2, 1, 1].map(|count| (0..count * n * n).map(|_| random.i32(-9..9) as f32).collect::<Vec<_>>());
        let dot = |at: usize| (0..n).map(|k| a[at / n * n + k] * b[at % n * n + k]).sum::<f32>();
        let expected: Vec<_> = (0..2 * n * n).map(|at| 3.0 * dot(at) + c[at % (n * n)]).collect();
        for (format, adds_apart) in [(Format::F16, false), (Format::Bf16, true)] {
            assert_eq!(product(&target(lanes, size), format, 3, [&a, &b, &c], adds_apart), expected, "{lanes}, {size}");
        }
    }
}

#[test]
fn products_are_exact_and_their_sum_is_cut_off() {
    let first = |format, terms: &[[f32; 2]], addend, adds_apart| {
        let (mut a, mut b, mut c) = ([0.0; 128], [0.0; 64], [0.0; 64]);
        terms.iter().enumerate().for_each(|(k, term)| [a[k], b[k]] = *term);
        c[0] = addend;
        product(&target(8, 8), format, 1, [&a, &b, &c], adds_apart)[0]
    };
    let two = |power| 2f64.powi(power) as f32;
    let (most_of_an_ulp, infinity) = ([0.75 * two(-11), two(-12)], f32::INFINITY);
    for (format, terms, addend, expected) in [
        (Format::F16, &[most_of_an_ulp][..], 1.0, 1.0),
        (Format::F16, &[most_of_an_ulp], -1.5, -1.5 + two(-23)),
        (Format::F16, &[most_of_an_ulp; 2], 1.0, 1.0 + two(-23)),
        (Format::F16, &[[two(-24), two(-24)]], 0.0, two(-48)),
        (Format::Bf16, &[[two(-130), two(100)]], 0.0, two(-30)),
        (Format::Bf16, &[[1.5 * two(100), 8.0]], f32::MAX, f32::MAX),
        (Format::Bf16, &[[two(64), -two(64)]], 0.0, -infinity),
        (Format::F16, &[[infinity, 1.0]], 1.0, infinity),
    ] {
        assert_eq!(first(format, terms, addend, false), expected, "{terms:?} + {addend}");
    }
    assert!(first(Format::F16, &[[infinity, 0.0]], 0.0, false).is_nan());
    assert_eq!(first(Format::F16, &[most_of_an_ulp], 1.0, true), 1.0 + two(-23), "a sum of sums is rounded");
}

#[test]
fn any_lane_may_touch_any_scalar_of_a_fragment() {
    #[derive(Clone, Copy, Debug)]
    struct Touch {
        subgroup: u32,
        is_fragment: bool,
        writes: bool,
    }
    let touch = |k: &mut Draft, memory, touch: Touch| {
        let (zero, zeros, one) = (k.u32(0), k.value(SUM, Op::Constant(0)), k.value(Type::F32, Op::Constant(1)));
        let (id, wanted) = if touch.is_fragment { (Builtin::SubgroupId, 1) } else { (Builtin::LocalId, 8) };
        let id = k.builtin(id);
        let is_chosen = k.with(Eq, id, wanted * touch.subgroup);
        k.when(is_chosen, |k| match (touch.is_fragment, touch.writes) {
            (true, true) => k.push(Kind::FragmentStore(place(memory, zero, 8), zeros)),
            (true, false) => _ = k.fragment(Role::Sum, place(memory, zero, 8)),
            (false, true) => k.store(memory, zero, one),
            (false, false) => _ = k.load(memory, zero),
        });
    };
    let touches = (0..8).map(|bits| Touch { subgroup: bits & 1, is_fragment: bits & 2 != 0, writes: bits & 4 != 0 });
    for (a, b) in touches.clone().flat_map(|a| touches.clone().map(move |b| (a, b))) {
        for barrier in [None, Some(Barrier::Subgroup), Some(Barrier::Workgroup)] {
            let mut k = Draft::new(16);
            let memory = k.staged(Format::F32, 64);
            touch(&mut k, memory, a);
            barrier.into_iter().for_each(|barrier| k.push(Kind::Barrier(barrier)));
            touch(&mut k, memory, b);
            let is_near = a.subgroup == b.subgroup;
            let is_ordered = barrier == Some(Barrier::Workgroup) || is_near && barrier.is_some();
            let result = k.run_for(&target(8, 8), &[&[0; 64]], 1, true);
            if (a.is_fragment || b.is_fragment) && (a.writes || b.writes) && !is_ordered {
                assert_fault(
                    result,
                    &["the subgroup of", if is_near { "no subgroup barrier" } else { "no workgroup" }],
                );
            } else if a.is_fragment || b.is_fragment {
                result.unwrap();
            }
        }
    }
}

#[test]
fn a_fragment_must_be_whole_set_aligned_and_in_range() {
    let run = |threads, active, index: &dyn Fn(&mut Draft) -> ValueId, stride, check| {
        let mut k = Draft::new(threads);
        let (buffer, memory) = (k.buffer(Format::F32), k.memory("staged", Format::F16, Space::Workgroup { len: 128 }));
        k.copy(memory, buffer, 127);
        let (id, index) = (k.builtin(Builtin::LocalId), index(&mut k));
        let is_active = k.with(Lt, id, active);
        k.when(is_active, |k| _ = k.fragment(Role::Left, place(memory, index, stride)));
        k.run_for(&target(8, 8), &[&[0; 128]], 1, check)
    };
    let from = |start| move |k: &mut Draft| k.u32(start);
    run(16, 8, &from(56), 8, true).unwrap();
    assert_fault(run(16, 11, &from(0), 8, true), &["divergent fragment", "thread 8 of", "lane 3 of"]);
    assert_fault(run(12, 12, &from(0), 8, true), &["divergent fragment", "lane 4 of its subgroup of 8"]);
    assert_fault(run(8, 8, &|k| k.builtin(Builtin::LocalId), 8, true), &["elsewhere in thread 1"]);
    assert_fault(run(8, 8, &from(64), 8, true), &["unset", "`staged[127]`"]);
    for check in [false, true] {
        assert_fault(run(8, 8, &from(4), 8, check), &["misaligned", "`staged[4]`"]);
        assert_fault(run(8, 8, &from(0), 12, check), &["misaligned", "stride of 12"]);
        assert_fault(run(8, 8, &from(16), 16, check), &["out of range", "`staged[135]`"]);
    }
}

#[test]
fn operands_must_have_one_format_that_the_target_has() {
    let run = |target: &Target, formats: [Format; 2]| {
        let mut k = Draft::new(8);
        let (zero, zeros) = (k.u32(0), k.value(SUM, Op::Constant(0)));
        let [left, right] = formats.map(|format| place(k.staged(format, 64), zero, 8));
        let (left, right) = (k.fragment(Role::Left, left), k.fragment(Role::Right, right));
        k.value(SUM, Op::FragmentMulAdd(left, right, zeros));
        k.run_for(target, &[&[0; 64], &[0; 64]], 1, false)
    };
    assert_fault(run(&Target::lavapipe(), [Format::Bf16; 2]), &["fragments of bf16"]);
    assert_fault(run(&target(8, 8), [Format::F16, Format::Bf16]), &["two formats"]);
    assert_fault(run(&target(8, 8), [Format::F32; 2]), &["neither f16 nor bf16"]);
}
