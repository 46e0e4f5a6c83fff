//! `let`, patterns, closures and the items of a body.

fn set<T>(place: &mut T, value: T) {
    *place = value;
}

super::snippets! { x, a;
    no_first_value { let y; if x > 2 { y = a[0]; } else { y = a[1] * 2; } y }
    no_first_values { let (p, q): (i32, f32); p = x; q = 2.0; let mut r: i32; r = p; r += q as i32; r }
    no_first_value_in_a_loop { let mut s = 0; for v in a { let d; match v { 0..=3 => d = 1, _ => d = v } s += d; } s }
    ref_mut_in_a_let { let mut t = (x, 1); let (ref mut p, q) = t; *p += q; t.0 }
    ref_mut_of_a_field { let mut t = (x, 1); let (p, q) = &mut t; *p += 1; *q = *p; let ref mut r = t.1; *r += 1; t.0 * 10 + t.1 }
    ref_mut_given_to_plain_rust { let mut t = (x, 1); let (ref mut p, _) = t; set(p, 5); t.0 }
    ref_mut_beside_a_literal { let mut t = (x, 1); match t { (2, ref mut q) => *q = 7, _ => {} } t.1 }
    ref_mut_in_an_element { let mut b = [Some(1), None]; if let Some(ref mut v) = b[0] { *v += 4; } b[0].unwrap() }
    borrowed_element_as_a_subject { let mut b = [Some(1), None]; if let Some(v) = &mut b[(x > 2) as usize] { *v += 4; } b[0].unwrap() }
    end_of_an_array { match a { [.., 7] => 1, [.., p, 4] => p, _ => x } }
    slices_of_each_length { pick(&a) + pick(&a[..1]) + pick(&a[..0]) + pick(&a[..2]) }
        + { fn pick(v: &[i32]) -> i32 { match v { [] => 100, [0] => 1, [0, 0] => 2, [_, .., 7] => 3, _ => 4 } } }
    move_takes_a_copy { let mut n = x; let f = move |v: i32| v + n; n += 100; f(n) }
    move_keeps_its_own_state { let mut n = x; let mut f = move || { n += 1; n }; let mut s = 0; for _ in 0..x { s += f(); } s + n }
    move_closure_is_returned { let mut f = counter(x); for _ in 0..x { f(); } f() }
        + { fn counter(mut n: i32) -> impl FnMut() -> i32 { move || { n += 2; n } } }
    move_of_a_field { let mut t = (x, a[0]); let f = move || t.0; t.0 = 99; t.1 += 1; f() + t.1 }
    move_in_a_loop { let mut s = 0; for mut k in 0..3 { k += 1; s += (0..x).map(move |j| j * k).sum::<i32>(); } s }
    move_and_plain_rust { let (mut p, mut q) = (x, 1); let mut f = move || { ex(&mut p, &mut q); 0 }; if x > 2 { f(); } f() }
        - { fn ex<T>(a: &mut T, b: &mut T) { std::mem::swap(a, b) } } => "changes `p`"
    function_in_a_body { fn sq(v: i32) -> i32 { v * v } sq(x) + sq(a[0]) }
    imported_swap { use std::mem::swap; let (mut p, mut q) = (x, a[0]); if p < q { swap(&mut p, &mut q); } p }
    into_with_a_type { let w: i64 = x.into(); (w * 3) as i32 }
    each_arm_moves_one_value { let v = a.to_vec(); let w = Way::Up; match w { Way::Up => eat(v), Way::Down => eat(v) + 1 } }
        + { fn eat<V>(v: V) -> i32 { 1 } }
        - { enum Way { Up, Down } }
    both_arms_of_if_let_move_one_value { let v = a.to_vec(); let w = Some(Way::Up); if let Some(_) = w { eat(v) } else { eat(v) + 1 } }
        + { fn eat<V>(v: V) -> i32 { 1 } }
        - { enum Way { Up, Down } }
    vec_macro { let v = vec![x, a[0], 3]; v[0] + v[2] + v.len() as i32 + v.iter().sum::<i32>() }
    vec_repeat { let mut v = vec![0; 4]; for i in 0..4 { v[i] = a[3 - i] * x; } v[0] - v[3] }
    vec_push { let mut v = Vec::new(); for e in a { v.push(e * x); } v[1] + v[3] }
    collected_with_a_type { let v: Vec<i32> = a.iter().map(|e| e * x).collect(); v[1] + v[3] }
    collected_with_a_turbofish { (0..4).map(|i| a[i] + x).collect::<Vec<i32>>()[2] }
    pushed_variables_are_copied { let mut n = x; let mut v = Vec::new(); v.push(n); n += 1; v.push(n); v[0] * 10 + v[1] }
    push_on_some_paths { let mut v = Vec::new(); for e in a { if e > x { v.push(e); } } v.len() as i32 } => "changes `v`"
}
