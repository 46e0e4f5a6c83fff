//! Each kind of fault is caught, and its correct neighbour is not.

use super::*;
use Binary::*;

#[track_caller]
pub(super) fn assert_fault(result: Result<Vec<u32>, Fault>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    parts.iter().for_each(|part| assert!(message.contains(part), "no {part:?} in {message:?}"));
}

#[test]
fn stray_indices_are_faults_with_checks_off() {
    for (space, index) in [(Space::Storage, 2), (Space::Workgroup { len: 8 }, 2), (Space::Storage, u32::MAX)] {
        let mut k = Draft::new(1);
        let (memory, index_value) = (k.memory("table", Format::F32, space), k.u32(index));
        k.load_packet(Access { lanes: 4, ..at(memory, index_value) });
        let buffers = vec![&[0; 8][..]; k.0.bindings.len()];
        let element = format!("reads `table[{}]`, but the length is 8", u64::from(index) * 4);
        assert_fault(k.run(&buffers, 1, false), &["kernel `draft`", file!(), &element]);
    }
}

#[test]
fn what_cannot_run_is_a_fault() {
    let mut k = Draft::new(1);
    assert_fault(k.run(&[&[]], 1, false), &["has 1 buffers, but the kernel takes 0"]);
    assert_fault(Draft::new(1025).run(&[], 1, false), &["workgroup size"]);
    let access = FragmentAccess { memory: k.shared(64), index: k.u32(0), lanes: 1, stride: 8, row_major: true };
    k.value(Type::Fragment(Role::Left), Op::FragmentLoad(Role::Left, access));
    assert_fault(k.run(&[], 1, false), &["matrix fragments"]);
}

#[test]
fn each_workgroup_starts_with_unset_memory() {
    let mut k = Draft::new(1);
    let (out, shared, id, zero) = (k.buffer(Format::U32), k.shared(4), k.global_id(), k.u32(0));
    let first = k.with(Eq, id, 0);
    k.when(first, |k| k.store(shared, zero, zero));
    let value = k.load(shared, zero);
    k.store(out, id, value);
    assert_eq!(k.run(&[&[1; 2]], 2, false).unwrap(), [0, interpreter::GARBAGE]);
    assert_fault(k.run(&[&[1; 2]], 2, true), &["unset", "workgroup [1, 0, 0] reads `shared[0]`"]);
}

#[test]
fn assertions_and_divisors_count_in_active_threads() {
    let run = |least: u32, check, write: &dyn Fn(&mut Draft, ValueId)| {
        let mut k = Draft::new(8);
        let id = k.builtin(Builtin::LocalId);
        let (distance, least) = (k.with(Xor, id, 3), k.u32(least));
        let active = k.binary(Le, least, distance);
        k.when(active, |k| write(k, distance));
        k.run(&[], 1, check)
    };
    let assert = |k: &mut Draft, value| {
        let holds = k.with(Ne, value, 0);
        k.push(Kind::Assert(holds, crate::Message::new(vec![], |_| "it is zero".into())));
    };
    let divide = |k: &mut Draft, value| _ = k.binary(Rem, value, value);
    for (write, message) in [(&assert as &dyn Fn(&mut Draft, ValueId), "it is zero"), (&divide, "division by zero")] {
        assert_fault(run(0, true, write), &["thread 3 of", message]);
        run(0, false, write).unwrap();
        run(1, true, write).unwrap();
    }
}

#[test]
fn a_barrier_needs_its_whole_group() {
    let run = |barrier, staying| {
        let mut k = Draft::new(40);
        let (id, staying) = (k.builtin(Builtin::LocalId), k.u32(staying));
        let leaves = k.binary(Le, staying, id);
        k.when(leaves, |k| k.push(Kind::Return));
        k.push(Kind::Barrier(barrier));
        k.run(&[], 1, true)
    };
    assert_fault(run(Barrier::Workgroup, 32), &["thread 0 of", "but thread 32 does not"]);
    assert_fault(run(Barrier::Storage, 39), &["but thread 39 does not"]);
    assert_fault(run(Barrier::Subgroup, 35), &["thread 32 of", "but thread 35 does not"]);
    for (barrier, staying) in [(Barrier::Workgroup, 40), (Barrier::Workgroup, 0), (Barrier::Subgroup, 32)] {
        run(barrier, staying).unwrap();
    }
}

#[test]
fn a_race_names_both_lines() {
    let mut k = Draft::new(2);
    let (shared, id) = (k.shared(4), k.builtin(Builtin::LocalId));
    let neighbour = k.with(Xor, id, 1);
    let line = line!();
    k.store(shared, id, id);
    k.load(shared, neighbour);
    let [write, read] = [1, 2].map(|offset| format!("{}:{}:", file!(), line + offset));
    let story = "thread 0 of workgroup [0, 0, 0] reads `shared[1]`, and thread 1 of workgroup [0, 0, 0] writes it";
    assert_fault(k.run(&[], 1, true), &[&write, &read, story, "no workgroup barrier"]);
}

/// Something that happens to one scalar. Threads are numbered across workgroups of 64.
#[derive(Clone, Copy, Debug)]
enum Happening {
    Read(u32),
    Write(u32, u32),
    Atomic(u32),
    Wait(Barrier),
}

impl Happening {
    fn thread(self) -> Option<u32> {
        let (Self::Read(thread) | Self::Write(thread, _) | Self::Atomic(thread)) = self else { return None };
        Some(thread)
    }
}

/// The definition of a race, applied to every pair.
fn has_race(story: &[Happening], is_buffer: bool) -> bool {
    use Happening::*;
    let races = |i: usize, j: usize| {
        let (Some(a), Some(b)) = (story[i].thread(), story[j].thread()) else { return false };
        let orders = |happening: &Happening| match happening {
            Wait(Barrier::Storage) => is_buffer,
            Wait(Barrier::Workgroup) => !is_buffer,
            Wait(Barrier::Subgroup) => !is_buffer && a / 32 == b / 32,
            _ => false,
        };
        let harmless = match (story[i], story[j]) {
            (Read(_), Read(_)) | (Atomic(_), Atomic(_)) => true,
            (Write(_, x), Write(_, y)) => x == y,
            _ => false,
        };
        !harmless && if a / 64 == b / 64 { a != b && !story[i..j].iter().any(orders) } else { is_buffer }
    };
    (0..story.len()).any(|j| (0..j).any(|i| races(i, j)))
}

fn kernel_of(story: &[Happening], is_buffer: bool) -> Draft {
    let mut k = Draft::new(64);
    let (buffer, shared, id, zero) = (k.buffer(Format::U32), k.shared(4), k.global_id(), k.u32(0));
    k.store(shared, zero, zero);
    k.push(Kind::Barrier(Barrier::Workgroup));
    for &happening in story {
        let guard = happening.thread().map(|thread| k.with(Eq, id, thread));
        let access = Access { guard, ..at(if is_buffer { buffer } else { shared }, zero) };
        match happening {
            Happening::Read(_) => _ = k.load_packet(access),
            Happening::Atomic(_) => _ = k.value(Type::U32, Op::Atomic(Atomic::Add, access, id)),
            Happening::Wait(barrier) => k.push(Kind::Barrier(barrier)),
            Happening::Write(_, value) => {
                let value = k.u32(value);
                k.push(Kind::Store(access, [value][..].into()));
            }
        }
    }
    k
}

#[test]
fn races_are_found_exactly() {
    let mut random = fastrand::Rng::with_seed(6);
    let mut racy = 0;
    for _ in 0..20_000 {
        let mut happening = || {
            let thread = [0, 0, 0, 1, 1, 32, 33, 64][random.usize(..8)];
            match random.u32(..8) {
                0 | 1 => Happening::Read(thread),
                2..5 => Happening::Write(thread, random.u32(..4) / 3),
                5 => Happening::Atomic(thread),
                _ => Happening::Wait([Barrier::Workgroup, Barrier::Storage, Barrier::Subgroup][random.usize(..3)]),
            }
        };
        let story = [(); 7].map(|()| happening());
        let (story, is_buffer) = (&story[..random.usize(2..=7)], random.bool());
        let result = kernel_of(story, is_buffer).run(&[&[0; 4]], 2, true);
        assert_eq!(result.is_err(), has_race(story, is_buffer), "{story:?}, in a buffer: {is_buffer}, {result:?}");
        racy += usize::from(result.is_err());
    }
    assert!((5_000..15_000).contains(&racy), "{racy}");
}
