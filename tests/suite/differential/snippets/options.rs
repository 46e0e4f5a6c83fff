//! `Option`s that are decided at run time.

super::snippets! { x, a;
    from_a_branch { let o = if x > 2 { Some(a[0]) } else { None }; o.unwrap_or(-1) }
    none_first { let o = if x > 2 { None } else { Some(a[1]) }; if let Some(v) = o { v + 1 } else { 0 } }
    best_so_far { let mut best = None; for v in a { match best { Some(b) if b >= v => {} _ => best = Some(v) } } best.unwrap() + x }
    best_in_a_loop {
        let mut best: Option<(usize, i32)> = None;
        for i in 0..4 { if a[i] > x && best.is_none_or(|(_, v)| a[i] < v) { best = Some((i, a[i])); } }
        if let Some((i, v)) = best { i as i32 * 1000 + v } else { -1 }
    }
    previous_round { let (mut last, mut s) = (None, 0); for i in 0..x { if let Some(p) = last { s += i * p; } last = Some(i + a[0]); } s }
    first_match { let mut first: Option<i32> = None; for v in a { if v > x { first.get_or_insert(v); } } first.unwrap_or(-1) }
    returned { halve(x).or(halve(a[0])).unwrap_or_else(|| a[1]) }
        + { fn halve(v: i32) -> Option<i32> { if v % 2 != 0 { return None; } Some(v / 2) } }
    question_mark { quarter(x).unwrap_or(-1) + quarter(a[3]).map_or(0, |v| v + 9) } + {
        fn halve(v: i32) -> Option<i32> { (v % 2 == 0).then_some(v / 2) }
        fn quarter(v: i32) -> Option<i32> { halve(halve(v)?) }
    }
    let_else { let Some(mut v) = x.checked_div(a[0]) else { return -7 }; v += 1; v }
    let_else_in_a_loop { let mut s = 0; for v in a { let Some(q) = 100_i32.checked_div(v - x) else { continue }; s += q; } s }
    let_chain { if let Some(q) = a[0].checked_rem(x) && q > 0 { q } else { -1 } }
    while_let { let (mut n, mut s) = (x.abs() as u32, 0); while let Some(m) = n.checked_sub(2) { s += m; n = m; } s as i32 }
    matches { matches!(x.checked_div(a[0]), Some(0..=2)) as i32 + 2 * matches!(x, 1 | 7) as i32 + 4 * matches!(a[0].checked_div(x), Some(v) if v < 0) as i32 }
    literal_inside { match (x > 0).then_some(x) { Some(1) => 10, Some(v @ 2..=4) => v, Some(_) => 20, None => 30 } }
    pairs { match ((x > 1).then_some(x), (a[0] > 1).then_some(a[0])) { (Some(p), Some(q)) => p * q, (Some(v), None) | (None, Some(v)) => v, (None, None) => -1 } }
    nested { let o = if x > 0 { Some(a[0].checked_div(x - 1)) } else { None }; match o { Some(Some(v)) => v, Some(None) => -1, None => -2 } }
    combinators { (x > 0).then_some(x).map(|v| v + a[0]).filter(|v| v % 2 == 1).and_then(|v| 90_i32.checked_div(v - 3)).or_else(|| Some(5)).unwrap() }
    closures_run_only_when_wanted { let mut calls = 0; let v = (x > 2).then_some(x).map(|v| { calls += 1; v }).unwrap_or_else(|| { calls += 10; 0 }); v + calls }
    equality { let o = (x > 2).then_some(x); (o == Some(3)) as i32 + 2 * (o != None) as i32 + 4 * o.is_some_and(|v| v > 5) as i32 }
    take_and_replace { let (mut o, mut s) = (Some(x), 0); for v in a { if v > x { s += o.take().unwrap_or(1); } else { s -= o.replace(v).unwrap_or(2); } } s }
    changed_in_place { let mut o = (x > 1).then_some(x); if let Some(v) = &mut o { *v += 5; } if let Some(ref mut v) = o { *v *= 2; } o.unwrap_or(0) }
    assigned_in_its_own_arm { let mut o = (x > 1).then_some(x); let old = match o { Some(v) => { o = None; v } None => { o = Some(8); 1 } }; old * 10 + o.unwrap_or(3) }
    in_an_array { let mut slots = [None; 3]; for v in a { slots[v.rem_euclid(3) as usize] = Some(v); } slots[x.rem_euclid(3) as usize].unwrap_or(-1) }
    of_a_struct { match hit(x) { Some(Hit { at: 3, .. }) => 99, Some(Hit { at, depth }) => at * depth, None => 0 } } + {
        #[derive(Clone, Copy)]
        struct Hit { at: i32, depth: i32 }
        fn hit(x: i32) -> Option<Hit> { if x > 1 { Some(Hit { at: x, depth: 2 }) } else { None } }
    }
    in_a_struct { let mut m = Memory { last: None }; let mut s = 0; for v in a { if v > x { s += m.swap(v); } } s } + {
        struct Memory { last: Option<i32> }
        impl Memory { fn swap(&mut self, v: i32) -> i32 { let old = self.last.unwrap_or(1); self.last = Some(v); old } }
    }
    of_plain_data { sign(Some(Way::Down)) * x + sign(None) }
        + { fn sign(way: Option<Way>) -> i32 { match way { Some(Way::Up) => 1, Some(Way::Down) => -1, None => 0 } } }
        - { enum Way { Up, Down } }
    of_a_reference { let o = if x > 2 { a.first() } else { a.last() }; match o { Some(&v) => v, None => 0 } }
    given_to_plain_rust { [(x > 2).then_some(x)].into_iter().flatten().count() as i32 } => "whether this is `Some`"
}
