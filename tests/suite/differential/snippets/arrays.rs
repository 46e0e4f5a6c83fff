//! Swaps, elements at run-time indices, and the methods of arrays.

super::snippets! { x, a;
    mem_swap { let (mut p, mut q) = (x, a[0]); for _ in 0..x { std::mem::swap(&mut p, &mut q); p += 1; } p * 100 + q }
    mem_swap_of_arrays { let (mut p, mut q) = (a, [x; 4]); if x > 2 { std::mem::swap(&mut p, &mut q); } p[1] * 100 + q[2] }
    mem_swap_with_an_element { let (mut b, mut v) = (a, x); std::mem::swap(&mut b[x.rem_euclid(4) as usize], &mut v); b[2] * 10 + b[3] + v }
    mem_replace_and_take { let (mut p, mut s) = (x, 0); for v in a { if v > 2 { s += std::mem::replace(&mut p, v); } else { s -= std::mem::take(&mut p); } } s + p }
    swap_at_run_time { let mut b = a; b.swap(x.rem_euclid(4) as usize, a[0].rem_euclid(4) as usize); b[0] + 3 * b[1] + 9 * b[2] }
    bubble_sort { let mut b = a; for end in (1..4).rev() { for i in 0..end { if b[i] > b[i + 1] { b.swap(i, i + 1); } } } b[0] + 3 * b[1] + 9 * b[2] + x }
    swap_in_a_slice { let mut b = a; order(&mut b); order(&mut b[2..]); b[0] + 3 * b[2] + x }
        + { fn order(b: &mut [i32]) { if b[0] > b[1] { b.swap(0, 1); } } }
    sort { let mut b = a; if x > 1 { b.sort(); } b[0] + 3 * b[1] + 9 * b[2] }
    rotate { let mut b = a; b.rotate_left(x.rem_euclid(4) as usize); if x > 2 { b.rotate_right(1); } b[0] + 3 * b[1] }
    fill_with { let (mut b, mut n) = (a, 0); if x > 2 { b.fill_with(|| { n += 1; n }); } b[0] + b[3] + n }
    clone_from_slice { let mut b = a; if x > 2 { b.clone_from_slice(&[1, 2, 3, 4]); } b[1] }
    swap_with_slice { let (mut b, mut c) = (a, [x; 4]); if x > 2 { b.swap_with_slice(&mut c); } b[0] * 10 + c[1] }
    clone_from_in_a_branch { let mut best = 0; for v in a { if v < x { best.clone_from(&v); } } best } => "changes `best`"
    reverse_of_a_part { let mut b = a; if x > 2 { b[1..].reverse(); } b[1] + a[..2].iter().sum::<i32>() }
    get_and_contains { a.get(x.abs() as usize).copied().unwrap_or(-1) * 2 + a.contains(&x) as i32 }
    windows_and_chunks { a.windows(2).filter(|w| w[0] < w[1]).count() as i32 + a.chunks(2).map(|c| c[0] * c[1]).sum::<i32>() + x }
    split_at_mut { let mut b = a; let (low, high) = b.split_at_mut(2); if x > 2 { low[0] = high[1]; } b[0] }
    method_of_an_element { let mut bins = [Bin { n: 0, sum: 0 }; 3]; for v in a { bins[v.rem_euclid(3) as usize].add(v); } let b = bins[x.rem_euclid(3) as usize]; b.n * 1000 + b.sum } + {
        #[derive(Clone, Copy)]
        struct Bin { n: i32, sum: i32 }
        impl Bin { fn add(&mut self, v: i32) { if v == 7 { return; } self.n += 1; self.sum += v; } }
    }
    two_methods_in_one_statement { let (mut c, i) = ([Count(0), Count(5)], (x > 2) as usize); c[i].next() * 10 + c[i].next() + c[0].0 } + {
        #[derive(Clone)]
        struct Count(i32);
        impl Count { fn next(&mut self) -> i32 { self.0 += 1; self.0 } }
    }
    borrowed_element { let mut b = a; let r = &mut b[x.rem_euclid(4) as usize]; *r += 5; if x > 2 { *r *= 2; } b[0] + 3 * b[2] + 9 * b[3] }
    element_as_an_argument { let mut b = a; for i in 0..4 { bump(&mut b[i], &a[3 - i]); } b[0] + b[3] * x } + { fn bump(v: &mut i32, by: &i32) { *v += by; } }
    row_at_a_run_time_index { let mut g = [[1, 2], [3, 4]]; let i = (x > 2) as usize; for v in g[i].iter_mut() { *v += a[0]; } g[i].reverse(); g[0][0] + 10 * g[1][0] }
    patterns_of_arrays { match a { [0, ..] => 1, [p, 5, ..] => p, [_, _, 2, q] => q, _ => x } }
}
