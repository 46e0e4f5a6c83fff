//! Enums, and structs with operators.

super::snippets! { x, a;
    chosen_in_a_branch { let way = if x > 2 { Way::Up } else { Way::Down }; match way { Way::Up => a[0], Way::Down => -a[0] } }
        + { enum Way { Up, Down } }
    state_machine {
        let (mut state, mut s) = (State::Idle, 0);
        for i in 0..4 {
            state = match (state, a[i] > x) {
                (State::Idle, true) => State::Armed,
                (State::Armed, true) => { s += a[i]; State::Done }
                (State::Done, _) | (_, false) => State::Idle,
            };
        }
        s * 10 + state as i32
    } + { #[derive(Clone, Copy)] enum State { Idle, Armed, Done } }
    methods { let mut side = Side::of(x); for _ in 0..x { side.turn(); } side.is_left() as i32 + side as i32 } + {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        enum Side { Left = -4, Middle, Right = 10 }
        impl Side {
            fn of(x: i32) -> Self { if x % 2 == 0 { Self::Left } else { Self::Right } }
            fn is_left(&self) -> bool { matches!(self, Self::Left) }
            fn turn(&mut self) { *self = match *self { Self::Left => Self::Middle, Self::Middle => Self::Right, Self::Right => Self::Left }; }
        }
    }
    compared { let kinds = a.map(|v| if v > x { Kind::B } else { Kind::default() }); (kinds[0] == kinds[1]) as i32 + if let Kind::B = kinds[x.rem_euclid(4) as usize] { 2 } else { 4 } }
        + { #[derive(Clone, Copy, Default, PartialEq)] enum Kind { #[default] A, B } }
    with_a_guard { match if x > 2 { Way::Up } else { Way::Down } { Way::Up if a[0] > 4 => 1, Way::Up => 2, _ => 3 } } + { enum Way { Up, Down } }
    in_an_option { match way(x) { Some(Way::Up) => 1, Some(Way::Down) => 2, None => 3 } } + {
        enum Way { Up, Down }
        fn way(x: i32) -> Option<Way> { if x == 0 { None } else if x > 2 { Some(Way::Up) } else { Some(Way::Down) } }
    }
    compared_by_plain_rust { same(if x > 2 { Way::Up } else { Way::Down }, Way::Up) as i32 }
        + { #[derive(PartialEq)] enum Way { Up, Down } }
        - { fn same<T: PartialEq>(a: T, b: T) -> bool { a == b } } => "plain Rust cannot compare"
    plain_and_chosen { let way = if x > 2 { Way::Up } else { Way::Down }; matches!(way, Way::Up) as i32 } - { enum Way { Up, Down } } => "mark their enum"
    plain_with_a_guard { match Hop::By(3) { Hop::By(n) if x > 2 => n, Hop::By(_) => 1, Hop::Stay => 0 } } - { enum Hop<T> { By(T), Stay } }
    times_a_scalar { let mut v = 2.0 * Vec2 { x: x as f32, y: 1.0 } * 0.5; if x > 2 { v *= 3.0; } (v.x + v.y) as i32 } + {
        #[derive(Clone, Copy)]
        struct Vec2 { x: f32, y: f32 }
        impl std::ops::Mul<f32> for Vec2 { type Output = Vec2; fn mul(self, s: f32) -> Vec2 { Vec2 { x: self.x * s, y: self.y * s } } }
        impl std::ops::Mul<Vec2> for f32 { type Output = Vec2; fn mul(self, v: Vec2) -> Vec2 { v * self } }
        impl std::ops::MulAssign<f32> for Vec2 { fn mul_assign(&mut self, s: f32) { *self = *self * s; } }
    }
    from_a_scalar { Pair::from(x).1 } + { struct Pair(i32, i32); impl From<i32> for Pair { fn from(v: i32) -> Self { Pair(v, v + 1) } } }
    derived_equality { (Pair(x, 1) == Pair(a[2], 1)) as i32 + 2 * ((x, 0) != (a[0], a[1])) as i32 + 4 * (a == [0; 4]) as i32 }
        + { #[derive(Debug, PartialEq)] struct Pair(i32, i32); }
}
