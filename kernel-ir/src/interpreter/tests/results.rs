//! Correct kernels give what plain Rust does.

use super::*;
use Binary::*;

#[test]
fn threads_leave_nested_loops_at_their_own_times() {
    fn expected(id: u32) -> u32 {
        let mut sum = 0;
        'outer: for i in 0..id % 9 {
            let mut j = 0;
            loop {
                j += 1;
                if j == id % 5 {
                    continue 'outer;
                }
                sum += id * 3;
                if i < j {
                    break;
                }
            }
            if 3000 < sum {
                return 0;
            }
            sum += i;
        }
        sum
    }
    let mut k = Draft::new(70);
    let (out, id, sum) = (k.buffer(Format::U32), k.global_id(), k.variable());
    let (end, skip, triple, one) = (k.with(Rem, id, 9), k.with(Rem, id, 5), k.with(Mul, id, 3), k.u32(1));
    k.count_to(Label(0), end, |k, i| {
        let j = k.variable();
        let body = k.nested(|k| {
            let j = k.add_to(j, one);
            let skips = k.binary(Eq, j, skip);
            k.when(skips, |k| k.push(Kind::Continue(Label(0))));
            k.add_to(sum, triple);
            let done = k.binary(Lt, i, j);
            k.when(done, |k| k.push(Kind::Break(Label(1))));
        });
        k.push(Kind::Loop { label: Label(1), body });
        let now = k.value(Type::U32, Op::Read(sum));
        let condition = k.with(Le, now, 3000);
        let (then, otherwise) = (k.nested(|k| _ = k.add_to(sum, i)), k.nested(|k| k.push(Kind::Return)));
        let body = k.nested(|k| {
            k.push(Kind::If { condition, then, otherwise });
            k.push(Kind::Break(Label(2)));
        });
        k.push(Kind::Block { label: Label(2), body });
    });
    let sum = k.value(Type::U32, Op::Read(sum));
    k.store(out, id, sum);
    assert_eq!(k.output(&[&[0; 140]], 2), (0..140).map(expected).collect::<Vec<_>>());
}

#[test]
fn a_long_kernel_needs_few_slots() {
    let mut k = Draft::new(8);
    let (out, id) = (k.buffer(Format::U32), k.builtin(Builtin::LocalId));
    let sum = (0..20_000).fold(id, |sum, _| k.binary(Add, sum, id));
    k.store(out, id, sum);
    assert!(Program::new(&k.0, &Target::interpreter()).code.unwrap().slots <= 4);
    assert_eq!(k.output(&[&[0; 8]], 1), (0..8).map(|id| id * 20_001).collect::<Vec<_>>());
}

#[test]
fn guarded_packets_of_every_format_are_copied() {
    use Format::*;
    let word = 0x0101_0001;
    for format in [Bool, U8, F16, Bf16, U32, I32, F32, U64, I64, F64] {
        let mut k = Draft::new(5);
        let (input, out, id) = (k.buffer(format), k.buffer(format), k.builtin(Builtin::LocalId));
        let (lanes, guard) = ((16 / format.bytes()) as u8, Some(k.with(Lt, id, 3)));
        let values = k.load_packet(Access { lanes, guard, ..at(input, id) });
        let guard = Some(k.with(Ne, id, 1));
        k.push(Kind::Store(Access { lanes, guard, ..at(out, id) }, values.into()));
        let input: Vec<u32> = (0..12).map(|i| if format == Bool { word >> (i % 3 * 8) } else { word * i }).collect();
        let expected = [&input[..4], &[7; 4], &input[8..], &[0; 8]].concat();
        assert_eq!(k.output(&[&input, &[7; 20]], 1), expected, "{format:?}");
    }
}

#[test]
fn wide_values_keep_both_halves() {
    let mut k = Draft::new(3);
    let (out, id) = (k.buffer(Format::F64), k.builtin(Builtin::LocalId));
    let big = k.value(Type::I64, Op::Constant(-0x1_2345_6789_i64 as u64));
    let wide = k.value(Type::I64, Op::Unary(Unary::Convert, id));
    let (product, first) = (k.binary(Mul, wide, big), k.with(Eq, id, 0));
    let shifted = k.with(Shr, big, 4);
    let chosen = k.value(Type::I64, Op::Select(first, shifted, product));
    let x = k.value(Type::F64, Op::Unary(Unary::Convert, chosen));
    let result = k.value(Type::F64, Op::MulAdd(x, x, x));
    k.store(out, id, result);
    let expected = [-0x1_2345_6789_i64 >> 4, -0x1_2345_6789, -0x2_468a_cf12].map(|x| x as f64).map(|x| x.mul_add(x, x));
    assert_eq!(k.output(&[&[0; 6]], 1), bytemuck::cast_slice::<f64, u32>(&expected));
}

#[test]
fn workgroups_on_several_workers_share_words() {
    // Neighbouring bytes come from workgroups that are far apart, and so from different batches.
    const WORKGROUPS: u32 = 4096;
    let mut k = Draft::new(256);
    let (out, id) = (k.buffer(Format::U8), k.global_id());
    let (word, byte) = (k.with(Rem, id, WORKGROUPS * 64), k.with(Div, id, WORKGROUPS * 64));
    let start = k.with(Mul, word, 4);
    let (index, value) = (k.binary(Add, start, byte), k.with(Add, byte, 0x101));
    k.store(out, index, value);
    assert!(
        Program::new(&k.0, &Target::interpreter()).code.unwrap().work * u64::from(WORKGROUPS)
            >= 2 * interpreter::WORK_FOR_A_WORKER
    );
    let zeros = vec![0; WORKGROUPS as usize * 64];
    assert!(k.run(&[&zeros], WORKGROUPS, false).unwrap().iter().all(|&word| word == 0x0403_0201));
    let fault = k.run(&[&zeros[..256]], WORKGROUPS, false).unwrap_err().to_string();
    assert!(fault.contains("thread 0 of workgroup [1, 0, 0] writes `buffer[1024]`"), "{fault}");
}

#[test]
fn grids_have_three_axes() {
    let mut k = Draft::new(1);
    let (out, mut index) = (k.buffer(Format::U32), k.u32(0));
    for axis in [2, 1, 0] {
        let (count, id) = (k.builtin(Builtin::WorkgroupCount(axis)), k.builtin(Builtin::WorkgroupId(axis)));
        let scaled = k.binary(Mul, index, count);
        index = k.binary(Add, scaled, id);
    }
    k.0.parameters.push("offset".into());
    let offset = k.value(Type::U32, Op::Parameter(1));
    let value = k.binary(Add, index, offset);
    k.store(out, index, value);
    let out = [(); 24].map(|()| AtomicU32::new(0));
    Program::new(&k.0, &Target::interpreter()).run(&[&out], &[0, 5], [2, 3, 4], true).unwrap();
    Program::new(&k.0, &Target::interpreter()).run(&[&out], &[0, 9], [2, 0, 4], true).unwrap();
    assert_eq!(out.map(AtomicU32::into_inner), std::array::from_fn(|i| i as u32 + 5));
}

#[test]
fn subgroup_operations_cover_the_active_threads() {
    let peers = |id: u32| (id / 32 * 32..40.min(id / 32 * 32 + 32)).filter(|peer| peer % 2 == 1);
    type Case<'a> = (fn(ValueId) -> Subgroup, &'a dyn Fn(u32) -> u32);
    let cases: [Case; 6] = [
        (|_| Subgroup::Sum, &|id| peers(id).sum()),
        (|_| Subgroup::Min, &|id| peers(id).min().unwrap()),
        (|_| Subgroup::Max, &|id| peers(id).max().unwrap()),
        (|_| Subgroup::InclusiveSum, &|id| peers(id).filter(|&peer| peer <= id).sum()),
        (Subgroup::ShuffleXor, &|id| id ^ 2),
        (Subgroup::Shuffle, &|_| interpreter::GARBAGE),
    ];
    for (op, expected) in cases {
        let mut k = Draft::new(40);
        let (out, id, two) = (k.buffer(Format::U32), k.builtin(Builtin::LocalId), k.u32(2));
        let parity = k.with(And, id, 1);
        let odd = k.with(Eq, parity, 1);
        k.when(odd, |k| {
            let result = k.value(Type::U32, Op::Subgroup(op(two), id));
            k.store(out, id, result);
        });
        let expected: Vec<_> = (0..40).map(|id| if id % 2 == 1 { expected(id) } else { 0 }).collect();
        assert_eq!(k.output(&[&[0; 40]], 1), expected);
    }
}

#[test]
fn atomics_give_the_old_value() {
    let mut k = Draft::new(4);
    let (out, id, zero, one) = (k.buffer(Format::U32), k.global_id(), k.u32(0), k.u32(1));
    let ticket = k.value(Type::U32, Op::Atomic(Atomic::Add, at(out, zero), one));
    let six = k.u32(6);
    k.value(Type::U32, Op::Atomic(Atomic::CompareExchange(id), at(out, one), six));
    let index = k.with(Add, id, 2);
    k.store(out, index, ticket);
    assert_eq!(k.output(&[&[10, 2, 0, 0, 0, 0, 0, 0, 0, 0]], 2), [18, 6, 10, 11, 12, 13, 14, 15, 16, 17]);
}

#[test]
fn narrow_floats_are_converted() {
    let convert = |from, to, input: &[u32]| {
        let mut k = Draft::new(2);
        let (source, out, id) = (k.buffer(from), k.buffer(to), k.builtin(Builtin::LocalId));
        let value = k.load(source, id);
        k.store(out, id, value);
        k.output(&[input, &[0; 2]], 1)
    };
    let singles = [1.5f32, -2.0].map(f32::to_bits);
    for (format, packed) in [(Format::F16, 0xc000_3e00), (Format::Bf16, 0xc000_3fc0)] {
        assert_eq!(convert(format, Format::F32, &[packed]), singles);
        assert_eq!(convert(Format::F32, format, &singles), [packed, 0]);
    }
    assert_eq!(convert(Format::F32, Format::F16, &[2049f32, 2051.0].map(f32::to_bits)), [0x6802_6800, 0]);
}
