//! Iterators over ranges, arrays and vectors.

super::snippets! { x, a;
    sum_of_an_array { a.iter().sum::<i32>() + a.into_iter().map(|v| v * x).sum::<i32>() }
    sum_with_an_inferred_type { let s: i32 = a.iter().map(|&v| v + 1).sum(); s }
    sum_of_a_range { (0..x).sum::<i32>() + (x..=9).step_by(2).map(|i| i * i).sum::<i32>() }
    sum_of_floats { (a.iter().map(|v| *v as f32 * 0.5).sum::<f32>() * 2.0) as i32 }
    sum_of_a_table { const TABLE: [i32; 3] = [4, 5, 6]; TABLE.iter().map(|t| t * x).sum::<i32>() + TABLE.iter().sum::<i32>() }
    product { (1..=x).product::<i32>() + a.iter().product::<i32>() }
    fold_of_a_range { (0..x).rev().fold(1, |s, i| s * 3 + i) }
    fold_of_a_pair { let (p, q) = (0..x).fold((0, 1), |(p, q), _| (q, p + q)); p * 100 + q }
    fold_of_an_array { a.iter().fold(x, |s, v| s * 7 + v) }
    fold_from_none { a.into_iter().fold(None, |best, v| if v > x { Some(v) } else { best }).unwrap_or(-1) }
    for_each { let mut s = 0; (0..x).for_each(|i| s = s * 2 + i); a.iter().filter(|v| **v > x).for_each(|v| s += v); s }
    filter_and_count { (a.iter().filter(|&&v| v > x).count() + 10 * (0..x).filter(|i| i % 3 == 0).count()) as i32 }
    filter_guards_what_follows { a.iter().filter(|v| **v != 0).map(|v| 1000 / v).sum() }
    filter_then_enumerate { a.iter().filter(|v| **v > x).enumerate().map(|(i, v)| i as i32 * v).sum() }
    enumerate_then_filter { (3..x).enumerate().filter(|(_, v)| v % 2 == 0).map(|(i, v)| i as i32 * v).sum() }
    filter_in_a_for { let mut s = 0; for v in a.iter().filter(|v| **v != x) { if *v > 8 { break; } if *v < 0 { continue; } s = s * 3 + v; } s }
    filter_of_a_range_in_a_for { let mut s = 0; for i in (0..x).filter(|i| i % 2 == 1).map(|i| i + a[0]) { s = s * 3 + i; } s }
    filter_of_mutable_items { let mut b = a; for v in b.iter_mut().filter(|v| **v > x) { *v = 0; } b[0] + b[1] + b[2] + b[3] }
    filter_by_a_constant { [1, 2, 3, 4].into_iter().filter(|v| v % 2 == 0).collect::<Vec<_>>()[1] * x }
    filter_map { a.iter().filter_map(|&v| if v > x { Some(v - x) } else { None }).sum() }
    least_and_greatest { a.iter().min().unwrap() * 3 + *a.iter().max().unwrap() }
    greatest_of_nothing { (0..x).map(|i| i * 5 % 7).max().unwrap_or(-1) + a.into_iter().filter(|v| *v > x).min().unwrap_or(50) }
    greatest_by_key { a.iter().enumerate().max_by_key(|(_, v)| **v).unwrap().0 as i32 }
    least_by_key { (0..4).min_by_key(|&i| (a[i] - x).abs()).unwrap() as i32 }
    any_and_all { a.iter().any(|&v| v == x) as i32 + 2 * a.iter().all(|v| *v >= x) as i32 + 4 * (2..x).all(|d| x % d != 0) as i32 }
    any_stops_early { let mut calls = 0; let found = a.iter().any(|v| { calls += 1; *v > x }); calls * 2 + found as i32 }
    position { a.iter().position(|&v| v > x).map_or(-1, |i| i as i32) + 10 * (5..x).position(|i| i == 6).unwrap_or(7) as i32 }
    find { a.iter().find(|v| **v > x).copied().unwrap_or(0) + (1..).find(|i| i * i > x).unwrap() }
    find_map { a.iter().find_map(|v| (*v > x).then(|| v * 2)).unwrap_or_default() }
    zip_of_arrays { a.iter().zip(a.iter().rev()).map(|(p, q)| p * q).sum::<i32>() + x }
    zip_of_neighbours { a.iter().zip(a.iter().skip(1)).filter(|(p, q)| p < q).count() as i32 }
    zip_of_ranges { (0..x).zip((2..8).rev()).map(|(p, q)| p * q).sum() }
    zip_of_a_range_and_an_array { (x..9).zip(a).map(|(p, q)| p * q).sum::<i32>() + a.iter().zip(1..).map(|(p, q)| p * q).sum::<i32>() }
    zip_after_a_filter { a.iter().filter(|v| **v > x).zip(1..).map(|(p, q)| p * q).sum() }
    zip_of_an_array_after_a_filter { a.iter().filter(|v| **v > x).zip(a).map(|(p, q)| p * q).sum() } => "`zip` first"
    zip_with_a_filter { (0..4).zip(a.iter().filter(|v| **v > x)).map(|(p, q)| p * q).sum() } => "the second iterator"
    skip_and_take { a.iter().skip(1).take(2).sum::<i32>() + a.iter().skip(x.abs() as usize).sum::<i32>() * 3 }
    take_at_run_time { a.iter().take(x.abs() as usize).sum::<i32>() + (0..100).skip(2).take(x.abs() as usize).sum::<i32>() }
    take_after_a_filter { a.iter().filter(|v| **v > x).take(2).sum::<i32>() + (0..).filter(|i| i % 3 == 0).take(4).sum::<i32>() }
    take_pulls_no_more { let mut calls = 0; let s: i32 = a.iter().map(|v| { calls += 1; *v }).take(x.abs() as usize).sum(); s * 5 + calls }
    take_of_a_cycle { a.iter().cycle().take(7).fold(x, |s, v| s * 3 + v) }
    take_while { a.iter().take_while(|v| **v > x).count() as i32 + (1..).take_while(|i| i * i <= x).sum::<i32>() * 10 }
    constant_take_while_after_a_filter { [1, 9, 2].into_iter().filter(|v| v * x != 18).take_while(|v| *v < 5).sum() }
    skip_while { a.iter().skip_while(|v| **v <= x).fold(0, |s, v| s * 3 + v) }
    step_by { a.iter().step_by(2).sum::<i32>() + a.iter().step_by(x.abs() as usize + 1).sum::<i32>() }
    scan { a.iter().scan(x, |s, v| { *s += v; Some(*s) }).fold(0, |s, v| s * 3 + v) }
    last_and_nth { (0..x).last().unwrap_or(-5) + a.into_iter().nth(x.abs() as usize).unwrap_or(9) }
    reduce { (0..x).map(|i| i + a[0]).reduce(|p, q| p * 2 - q).unwrap_or(1) + a.into_iter().reduce(|p, q| p.max(q)).unwrap() }
    rev_after_map { (0..x).map(|i| i * 2).rev().fold(0, |s, v| s * 3 + v) + a.iter().skip(1).rev().fold(0, |s, v| s * 3 + v) }
    rev_after_enumerate { (0..x).enumerate().rev().count() as i32 } => "must be known here"
    chain_and_flat_map { (0..2).chain(5..7).chain(a).fold(x, |s, v| s * 2 + v) + (0..3).flat_map(|i| 0..i).count() as i32 }
    nested { (0..x).map(|i| (0..i).filter(|j| (i + j) % 2 == 0).count() as i32).sum() }
    named_iterator { let large = a.iter().filter(|v| **v > x); let doubled = large.map(|v| v * 2); if x > 1 { doubled.sum() } else { 0 } }
    named_range { let range = 0..x; range.map(|i| i + 1).sum() }
    iterator_as_an_argument { total(a.into_iter()) + x } + { fn total(items: impl Iterator<Item = i32>) -> i32 { items.sum() } }
    iterator_of_our_own { Twice(x).take(3).sum() } + {
        struct Twice(i32);
        impl Iterator for Twice { type Item = i32; fn next(&mut self) -> Option<i32> { Some(self.0 * 2) } }
    }
    successors { std::iter::successors(Some(x), |v| Some(v * 3 + 1)).take(4).sum() }
    collect_of_a_filter { a.iter().filter(|v| **v > x).collect::<Vec<_>>().len() as i32 } => "must be known here"
    collected_copies_stay { let mut b = a; let v = b.iter().copied().collect::<Vec<_>>(); b[0] += x; v[0] + b[0] }
    next_in_a_branch { let mut it = a.into_iter().skip(1); if x > 2 { it.next(); } it.next().unwrap() } => "`next` would advance"
    borrowed_and_stopped { let mut it = a.into_iter(); let n = it.by_ref().take_while(|v| *v < x).count(); (n + it.len()) as i32 } => "this iterator"
    open_range { for i in 0.. { if i * i > x { return i; } } -1 }
}
