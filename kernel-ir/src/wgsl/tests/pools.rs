//! Which workgroup arrays share memory.

use super::super::{layout, pools::Pools, workgroup_memory};
use super::{assert_mentions, validated, with_fragments};
use crate::interpreter::tests::{Draft, at};
use crate::*;

/// A kernel in short. `a` to `d` access arrays of 16, 32, 64 and 128 bytes, and `A` to `D` declare them, which is
/// otherwise done at the start. `|` is a workgroup barrier, and `,` the two other kinds. `(..)` is a loop of unknown
/// length, `[..]` one of two rounds and `{..}` a block. `<..:..>` is a branch, `!` may break and `^` may continue.
fn sketch(text: &str) -> Kernel {
    let mut draft = Draft::new(64);
    for size in 0..4 {
        draft.shared(4 << size);
    }
    write(&mut draft, &mut text.chars(), &[]);
    draft.0
}

/// `open` has the enclosing blocks and loops, and whether each is a loop.
fn write(k: &mut Draft, text: &mut std::str::Chars, open: &[(Label, bool)]) {
    let (id, zero, one) = (k.builtin(Builtin::LocalId), k.u32(0), k.u32(1));
    let loops: Vec<_> = open.iter().filter(|(_, repeats)| *repeats).map(|(label, _)| *label).collect();
    while let Some(letter) = text.next() {
        let (label, condition) = (Label(text.as_str().len() as u32), k.binary(Binary::Eq, id, zero));
        let mut body = |k: &mut Draft, entered: &[_]| k.nested(|k| write(k, text, &[open, entered].concat()));
        let kind = match letter {
            'a'..='d' => Kind::Store(at(MemoryId(letter as u32 - 'a' as u32), zero), [one][..].into()),
            'A'..='D' => {
                k.0.memories[letter as usize - 'A' as usize].loops = loops.clone();
                continue;
            }
            '|' => Kind::Barrier(Barrier::Workgroup),
            ',' => {
                k.push(Kind::Barrier(Barrier::Storage));
                Kind::Barrier(Barrier::Subgroup)
            }
            '(' | '[' => {
                let (counter, end) = (k.value(Type::U32, Op::Counter), if letter == '(' { id } else { k.u32(2) });
                Kind::For { label, counter, start: zero, end, step: one, body: body(k, &[(label, true)]) }
            }
            '{' => Kind::Block { label, body: body(k, &[(label, false)]) },
            '<' => Kind::If { condition, then: body(k, &[]), otherwise: body(k, &[]) },
            '!' | '^' => {
                let jump = if letter == '!' { Kind::Break(open[open.len() - 1].0) } else { Kind::Continue(loops[0]) };
                Kind::If { condition, then: k.nested(|k| k.push(jump)), otherwise: vec![] }
            }
            _ => return,
        };
        k.push(kind);
    }
}

#[track_caller]
fn assert_shared(shared: &[&str], apart: &[&str]) {
    let bytes = |text| workgroup_memory(&sketch(text), &Target::portable()).bytes;
    shared.iter().for_each(|text| assert_eq!(bytes(text), 32, "{text}"));
    apart.iter().for_each(|text| assert_eq!(bytes(text), 48, "{text}"));
}

#[test]
fn a_workgroup_barrier_must_lie_between_two_lives() {
    assert_shared(&["a|b", "b|b|a|a", "b"], &["ab", "a,b", "a|ab", "a|b|a", "|ab|"]);
}

#[test]
fn the_barrier_must_be_on_every_path() {
    let shared = ["a<|:|>b", "a<|b:>", "<a|:>b", "<a:>|<:b>", "a[|]b", "a(|b)", "a{|!}b", "(a|)b"];
    let apart = ["a<|:>b", "a<:|>b", "<a:b>", "<|a:>b", "a<|b:b>", "a(|)b", "a{!|}b", "a[!|]b", "a[^|]b", "(a!|)b"];
    assert_shared(&shared, &apart);
}

#[test]
fn a_loop_carries_what_is_declared_outside_it() {
    let shared = ["(a)|(b)", "(ABa|b|)", "(AB|a|b)", "(AB(a)|(b)|)", "(Aa|)(Bb)"];
    let carried = ["(a|b|)", "(Aa|b|)", "(Ba|b|)", "a(a|Bb|)", "(Bb|Aa|)a", "(AB(a|b|))", "(A)(Ba|b|)"];
    assert_shared(&shared, &carried);
}

#[test]
fn the_way_back_to_the_start_of_a_loop_needs_a_barrier_too() {
    assert_shared(&["(ABa|b|^)", "(AB|a|b^)"], &["(ABa|b)", "(ABa|b^|)", "(ABa|b<|:>)", "(AB[a]|[b^]|)"]);
}

#[test]
fn a_kernel_needs_its_peak() {
    for (text, bytes) in [("", 0), ("d|abc", 128), ("ad|abc", 144), ("ab|bc|cd", 192), ("abcd", 240)] {
        let kernel = sketch(text);
        assert_eq!(workgroup_memory(&kernel, &Target::portable()).bytes, bytes, "{text}");
        let pools = Pools::of(&kernel, &Target::portable(), &layout::elements(&kernel, &Target::portable()));
        let together = |a: MemoryId, b: MemoryId| {
            let has = |part: &str, memory: MemoryId| part.contains(char::from(b'a' + memory.0 as u8));
            a != b && text.split('|').any(|part| has(part, a) && has(part, b))
        };
        for members in pools.all.iter().map(|pool| &pool.members) {
            for ((a, one), (b, other)) in members.iter().flat_map(|a| members.iter().map(move |b| (a, b))) {
                assert!(!together(*a, *b) || one.end <= other.start || other.end <= one.start, "{text}");
            }
        }
    }
}

#[test]
fn only_arrays_that_overlap_lose_their_declarations() {
    let source = validated(&sketch("ad|abc"), &Target::portable());
    let present = ["> shared_1: array<u32, 4>", "> pool: array<u32, 32>", "pool[0u] = ", "pool[16u] = "];
    assert_mentions(&source, &present, &["> shared_2"]);
}

/// Fragments of sums, and then 1024 bytes in a format, with stores of these many lanes and loads of every width.
fn after_fragments(format: Format, lanes: u8) -> Kernel {
    let mut k = Draft::new(64);
    let sums = k.memory("sums", Format::F32, Space::Workgroup { len: 256 });
    let other = k.memory("other", format, Space::Workgroup { len: 1024 / format.bytes() });
    let (buffer, id, index) = (k.buffer(format), k.builtin(Builtin::LocalId), k.u32(0));
    let zeros = k.value(Type::Fragment(Role::Sum), Op::Constant(0));
    k.push(Kind::FragmentStore(FragmentAccess { memory: sums, index, lanes: 4, stride: 8, row_major: true }, zeros));
    k.push(Kind::Barrier(Barrier::Workgroup));
    let copied = k.load_packet(Access { lanes, ..at(buffer, id) });
    let ones = k.value(format.value_type(), Op::Constant(format.value_type().mask()));
    for values in [copied, vec![ones; lanes.into()]] {
        k.push(Kind::Store(Access { lanes, ..at(other, id) }, values.into()));
    }
    for lanes in widths(format) {
        let values = k.load_packet(Access { lanes, ..at(other, id) });
        k.push(Kind::Store(Access { lanes, ..at(buffer, id) }, values.into()));
    }
    k.0
}

fn widths(format: Format) -> impl Iterator<Item = u8> {
    [1, 2, 4, 8, 16].into_iter().filter(move |&lanes| u32::from(lanes) * format.bytes() <= 16)
}

#[test]
fn words_of_every_format_share_a_pool_with_fragments() {
    use Format::*;
    let roomy = Target { i64: false, ..with_fragments(true) };
    let tight = Target { workgroup_bytes: 1024, ..roomy.clone() };
    for format in [Bool, U8, F16, Bf16, U32, I32, F32, U64, F64] {
        for lanes in widths(format) {
            let (kernel, bytes) = (after_fragments(format, lanes), u32::from(lanes) * format.bytes());
            let is_words = bytes >= if format == F16 { 16 } else { 4 };
            for (target, shares) in [(&roomy, bytes == 16), (&tight, is_words)] {
                let need = workgroup_memory(&kernel, target);
                assert_eq!(need.bytes, if shares { 1024 } else { 2048 }, "{lanes} of {format:?}");
                assert_eq!(need.narrowed, shares && bytes < 16, "{lanes} of {format:?}");
                assert_eq!(validated(&kernel, target).contains("> pool: "), shares);
            }
        }
    }
}
