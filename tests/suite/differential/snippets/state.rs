//! State that plain Rust changes, in and out of run-time branches and loops.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
};

struct Generator(u32);

impl Generator {
    fn new() -> Self {
        Self(7)
    }

    fn next(&mut self) -> i32 {
        self.0 = self.0.wrapping_mul(1664525).wrapping_add(1013904223);
        (self.0 >> 28) as i32
    }
}

#[derive(Default)]
struct Tickets(Cell<i32>);

impl Tickets {
    fn draw(&self) -> i32 {
        self.0.replace(self.0.get() + 1)
    }
}

fn counter() -> impl FnMut() -> i32 {
    let mut count = 0;
    move || {
        count += 1;
        count
    }
}

fn shared_counter() -> Box<dyn Fn() -> i32> {
    let tickets = Rc::new(Tickets::default());
    Box::new(move || tickets.draw())
}

fn exchange<T: Copy>(a: &mut T, b: &mut T) {
    (*a, *b) = (*b, *a);
}

fn copy_first<T: Copy>(pair: &mut [T; 2]) {
    pair[1] = pair[0];
}

fn turn<T>(values: &mut [T]) {
    values.rotate_left(1);
}

trait Turn {
    fn turn(&mut self);
}

impl<T> Turn for [T; 2] {
    fn turn(&mut self) {
        self.swap(0, 1);
    }
}

super::snippets! { x, a;
    plain_helper_in_a_branch { let (mut p, mut q) = (x, a[0]); if p < q { exchange(&mut p, &mut q); } p } => "changes `p`"
    plain_helper_on_every_path { let (mut p, mut q) = (x, a[0]); exchange(&mut p, &mut q); if x > 2 { p += 1; } p * 10 + q }
    plain_helper_twice { let mut b = a; if x > 0 { turn(&mut b); } if x > 3 { b.as_mut_slice().reverse(); } b[0] } => "changes `b`"
    plain_helper_after_a_return { let mut b = a; late(&mut b, x); b[0] }
        + { fn late(b: &mut [i32; 4], x: i32) { if x > 2 { return; } turn(b); } } => "changes `b`"
    plain_helper_in_a_loop_with_no_later_use { let (mut b, mut s) = (a, 0); for _ in 0..3 { s = s * 7 + b[0]; turn(&mut b); } s } => "changes `b`"
    plain_helper_in_a_while { let (mut b, mut s) = (a, 0); while s < x { s += b[0].abs() + 1; turn(&mut b); } s } => "changes `b`"
    plain_helper_in_a_closure {
        let (mut b, mut s) = (a, 0);
        let mut next = || { turn(&mut b); 1 };
        for _ in 0..x { s += next(); }
        s + b[0]
    } => "changes `b`"
    plain_helper_through_a_reference { let mut b = a; let r = &mut b; if x > 2 { turn(r); } r[0] } => "changes `b`"
    plain_helper_on_a_temporary { let r = &mut [x, a[0]]; if x > 2 { r.turn(); } r[0] } => "could change `r`"
    plain_helper_on_a_local_of_the_loop { let mut s = 0; for i in 0..x { let mut b = [i, a[0]]; b.turn(); s += b[0] - b[1]; } s }
    plain_helper_leaves_one_variable_in_two_places { let mut b = [x, 0]; copy_first(&mut b); b[0] += 1; b[1] } => "changes `b`"
    plain_method_of_an_element { let mut b = [[x, 1], [2, 3]]; if x > 2 { b[0].turn(); } b[0][0] } => "changes this element"
    plain_method_in_generic_code { let mut b = [x, 5]; maybe(&mut b, x); b[0] }
        + { fn maybe<V: Turn>(b: &mut V, x: i32) { if x > 2 { b.turn(); } } } => "plain Rust"
    plain_method_through_an_iterator {
        let mut b = [[x, 1], [2, 3]];
        let rows = b.iter_mut();
        if x > 2 { rows.for_each(Turn::turn); }
        b[0][0]
    } => "changes `b`"
    plain_method_of_a_slice { let mut b = a; if x > 9 { b.as_mut_slice().reverse(); } b[0] } => "changes `b`"
    next_in_a_loop { let (mut it, mut s) = (a.iter(), 0); for _ in 0..4 { s = 10 * s + *it.next().unwrap(); } s } => "could change `it`"
    next_in_an_unrolled_loop { let (mut it, mut s) = (a.iter(), 0); for _ in [0, 1, 2] { s = 10 * s + *it.next().unwrap(); } s }
    next_after_a_break { let (mut it, mut s) = (a.iter(), 0); for v in a { if v > x { break; } s += *it.next().unwrap(); } s } => "could change `it`"
    next_of_a_cycle { let (mut signs, mut s) = ([1, -1].into_iter().cycle(), 0); for i in 0..4 { s += signs.next().unwrap() * a[i]; } s } => "could change `signs`"
    borrowed_iterator_and_break { let mut it = a.into_iter(); for v in it.by_ref() { if v > x { break; } } it.len() as i32 } => "this iterator"
    iterator_by_reference_and_break { let mut it = a.into_iter(); for v in &mut it { if v > x { break; } } it.len() as i32 } => "this iterator"
    iterator_moved_into_a_branch { let (it, mut s) = (a.iter(), 0); if x > 2 { for v in it { s += *v; } } s }
    generator_in_a_loop { let (mut g, mut s) = (Generator::new(), 0); for _ in 0..4 { s += g.next(); } s } => "could change `g`"
    generator_in_a_condition { let mut g = Generator::new(); let both = x > 2 && g.next() > 3; both as i32 + g.next() } => "could change `g`"
    generator_on_every_path { let mut g = Generator::new(); g.next() * x + g.next() }
    generator_of_the_branch { if x > 2 { let mut g = Generator::new(); g.next() + g.next() } else { 0 } }
    generator_through_a_helper { let (mut g, mut s) = (Generator::new(), 0); for _ in 0..x { s += draw(&mut g); } s }
        + { fn draw(g: &mut Generator) -> i32 { g.next() } } => "could change `g`"
    generator_in_a_struct { let mut h = Holder { g: Generator::new(), s: 0 }; for _ in 0..x { h.add(); } h.s }
        + { struct Holder { g: Generator, s: i32 } impl Holder { fn add(&mut self) { self.s += self.g.next(); } } } => "could change `self`"
    generator_as_a_temporary { sum(&mut Generator::new(), x) }
        + { fn sum(g: &mut Generator, n: i32) -> i32 { let mut s = 0; for _ in 0..n { s += g.next(); } s } } => "could change `g`"
    generators_in_an_array { let (mut gs, mut s) = ([Generator::new(), Generator::new()], 0); for g in &mut gs { if x > 2 { s += g.next(); } } s } => "could change `g`"
    plain_data_beside_variables { let mut h = Holder { g: Generator::new(), s: 0 }; for i in 0..x { h.add(i); } h.s }
        + { struct Holder { g: Generator, s: i32 } impl Holder { fn add(&mut self, i: i32) { self.s += i; } } }
    generator_returned_by_a_helper { let (mut g, mut s) = (Generator::new(), 0); for _ in 0..x { s += same(&mut g).next(); } s }
        + { fn same(g: &mut Generator) -> &mut Generator { g } } => "could change `g`"
    copy_kept_in_a_box { let mut p = x; let kept = keep(&p); p += 1; *kept + p }
        - { fn keep<T: Copy>(value: &T) -> Box<T> { Box::new(*value) } } => "keeps a copy"
    copies_in_a_queue { let mut b = a; let q = b.iter().copied().collect::<VecDeque<_>>(); b[0] += x; *q.front().unwrap() }
    copies_added_to_a_vec { let (mut b, mut v) = (a, a.to_vec()); v.extend_from_slice(&b); b[0] += x; v[4] } => "changes `v`"
    thread_local_in_a_branch { if x > 2 { LAST.with(|last| last.take()); } 0 }
        - { thread_local!(static LAST: Cell<i32> = const { Cell::new(0) }); } => "this static"
    plain_closure_in_a_loop { let (mut f, mut s) = (counter(), 0); for _ in 0..x { s += f(); } s } => "could change `f`"
    push_in_a_branch { let mut v = a.to_vec(); if x > 9 { v.push(x); } v.len() as i32 } => "changes `v`"
    push_on_every_path { let mut v = a.to_vec(); v.push(x); let mut s = 0; for i in 0..5 { s = s * 3 + v[i]; } s + v.len() as i32 }
    pop_in_a_loop { let (mut v, mut s) = (a.to_vec(), 0); for _ in 0..2 { s += v.pop().unwrap(); } s } => "changes `v`"
    queue_in_a_branch { let mut q = VecDeque::from(a); if x > 2 { q.pop_front(); } q.len() as i32 } => "could change `q`"
    cell_in_a_branch { let c = Cell::new(x); if x > 2 { c.set(0); } c.get() } => "could change `c`"
    cell_on_every_path { let c = Cell::new(x); c.set(c.get() + 1); c.get() }
    cell_in_a_closure { let c = Cell::new(0); let set = |v: i32| c.set(v); if x > 2 { set(1); } c.get() } => "could change `c`"
    cell_through_a_helper { let (t, mut s) = (Tickets::default(), 0); for _ in 0..x { s += draw(&t); } s }
        + { fn draw(t: &Tickets) -> i32 { t.draw() } } => "could change `t`"
    cell_behind_a_closure { let (f, mut s) = (shared_counter(), 0); for _ in 0..x { s += f(); } s } => "could change `f`"
    ref_cell_in_a_branch { let v = Rc::new(RefCell::new(a.to_vec())); if x > 2 { v.borrow_mut().clear(); } let n = v.borrow().len(); n as i32 } => "could change `v`"
    drop_at_the_end_of_a_block { let mut n = 0; { let _g = Guard(&mut n); } for _ in 0..x { let _g = Guard(&mut n); } n }
        + { struct Guard<'a>(&'a mut i32); impl Drop for Guard<'_> { fn drop(&mut self) { *self.0 += 1; } } }
    drop_on_return { let mut n = 0; visit(&mut n, x); n } + {
        struct Guard<'a>(&'a mut i32);
        impl Drop for Guard<'_> { fn drop(&mut self) { *self.0 += 1; } }
        fn visit(n: &mut i32, x: i32) { let _g = Guard(n); if x > 0 { return; } }
    } => "`Drop`"
    drop_on_break { let mut n = 0; for v in a { let _g = Guard(&mut n); if v > x { break; } } n }
        + { struct Guard<'a>(&'a mut i32); impl Drop for Guard<'_> { fn drop(&mut self) { *self.0 += 1; } } } => "`Drop`"
    drop_on_continue { let mut n = 0; for i in 0..4 { let _g = Guard { n: &mut n }; if i > x { continue; } } n }
        + { struct Guard<'a> { n: &'a mut i32 } impl Drop for Guard<'_> { fn drop(&mut self) { *self.n += 1; } } } => "`Drop`"
    drop_in_a_branch { let mut n = 0; { let g = Guard(&mut n); if x > 2 { drop(g); } } n }
        + { struct Guard<'a>(&'a mut i32); impl Drop for Guard<'_> { fn drop(&mut self) { *self.0 += 1; } } } => "`Drop`"
    drop_of_what_is_made_after_a_return { let mut n = 0; if x > 2 { return 9; } { let _g = Guard(&mut n); } n }
        + { struct Guard<'a>(&'a mut i32); impl Drop for Guard<'_> { fn drop(&mut self) { *self.0 += 1; } } }
    shift_of_usize_by_32 { ((x as usize * 2654435761) >> 32) as i32 } => "too few for a shift by 32"
    abs_diff_of_signed_integers { (x.abs_diff(i32::MIN) / 4) as i32 }
}
