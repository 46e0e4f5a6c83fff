//! `cmp`, `Ordering`, and what sorts or picks by them.

super::snippets! { x, a;
    cmp_max_and_min { std::cmp::max(x, a[0]) - std::cmp::min(a[1], 3) }
    imported_max_and_min { use std::cmp::{max, min}; max(x, a[0]) - min(a[1], 3) }
    matched { use std::cmp::Ordering; match x.cmp(&a[0]) { Ordering::Less => 1, Ordering::Equal => 2, Ordering::Greater => 3 } }
    compared_and_cast { (x.cmp(&a[0]) == std::cmp::Ordering::Less) as i32 + x.cmp(&a[1]) as i32 * 2 + x.cmp(&a[2]).reverse().is_ge() as i32 * 8 }
    partial_cmp_of_nan { use std::cmp::Ordering; match (x as f32 / a[0] as f32).partial_cmp(&1.0) { Some(Ordering::Less) => 1, Some(_) => 2, None => 3 } }
    max_by_partial_cmp { a.iter().map(|&v| v as f32).enumerate().max_by(|p, q| p.1.partial_cmp(&q.1).unwrap()).unwrap().0 as i32 }
    min_by_total_cmp { let f = a.map(|v| v as f32); (0..4).min_by(|&i, &j| f[i].total_cmp(&f[j])).unwrap() as i32 }
    max_by_cmp { *a.iter().max_by(|p, q| p.cmp(q)).unwrap() }
    sort_by { let mut b = a; b.sort_by(|p, q| q.cmp(p)); b[0] + 3 * b[1] + 9 * b[2] }
    sort_by_key { let mut b = a; b.sort_by_key(|v| (v - x).abs()); b[0] + 3 * b[1] + 9 * b[2] }
    sort_by_partial_cmp { use std::cmp::Ordering; let mut b = a.map(|v| v as f32); b.sort_by(|p, q| q.partial_cmp(p).unwrap_or(Ordering::Equal)); b[1] as i32 }
    sort_by_two_keys { let mut b = [(a[0] % 2, a[0]), (a[1] % 2, a[1]), (a[2] % 2, a[2])]; b.sort_by(|p, q| p.0.cmp(&q.0).then(q.1.cmp(&p.1))); b[0].1 + 3 * b[1].1 }
    is_sorted { a.is_sorted() as i32 }
    tuples { ((x, a[0]) < (a[1], a[2])) as i32 }
    arrays { (a < [x, 0, 0, 0]) as i32 }
    variants { let w = if x > 1 { W::Bb } else { W::Aa }; (w < W::Bb) as i32 }
        + { #[derive(Clone, Copy, PartialEq, PartialOrd)] enum W { Aa, Bb } }
    max_of_tuples { a.iter().enumerate().map(|(i, &v)| (v, i)).max().unwrap().1 as i32 }
    ties { a.iter().enumerate().min_by_key(|&(_, v)| v.abs() / 5).unwrap().0 as i32 + 10 * (0..4).max_by_key(|&i| a[i].abs() / 5).unwrap() as i32 }
    structs_by_reference { let p = a.map(|v| P { k: (v - x).abs(), v }); p.iter().min_by_key(|p| p.k).unwrap().v + p.iter().find(|p| p.k > 2).copied().map_or(0, |p| p.v) }
        + { #[derive(Clone, Copy)] struct P { k: i32, v: i32 } }
    pairs_by_reference { let p = a.map(|v| (v % 3, v)); p.iter().max_by_key(|p| p.0).unwrap().1 }
}
