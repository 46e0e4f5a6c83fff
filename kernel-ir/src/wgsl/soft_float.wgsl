// IEEE 754's binary64 in integers, for targets without it. A `vec2<u32>` holds the bits, and every result is rounded
// to the nearest, ties to even. These follow `helpers.wgsl`, and keep to its rules.

fn soft_abs(a: vec2<u32>) -> vec2<u32> {
    return vec2<u32>(a.x, a.y & 0x7fffffffu);
}

fn soft_neg(a: vec2<u32>) -> vec2<u32> {
    return vec2<u32>(a.x, a.y ^ 0x80000000u);
}

// 0 for a zero, 0x7ff00000 for an infinity, and more for NaN.
fn soft_class(a: vec2<u32>) -> u32 {
    return (a.y & 0x7fffffffu) | u32(a.x != 0u);
}

fn leading_zeros_64(a: vec2<u32>) -> u32 {
    return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u);
}

// The lowest bit of the result stands for all that are dropped.
fn shr_sticky(a: vec2<u32>, count: i32) -> vec2<u32> {
    let n = u32(min(count, 63i));
    let kept = shr_u64(a, n);
    return vec2<u32>(kept.x | u32(any(shl_64(kept, n) != a)), kept.y);
}

// A significand whose top bit is bit 52, unless it is zero, and then the power of two that multiplies it.
fn soft_unpack(a: vec2<u32>) -> vec3<u32> {
    let field = (a.y >> 20u) & 0x7ffu;
    let digits = vec2<u32>(a.x, (a.y & 0xfffffu) | (min(field, 1u) << 20u));
    let shift = leading_zeros_64(digits) - 11u;
    return vec3<u32>(shl_64(digits, shift), max(field, 1u) - 1075u - shift);
}

// `digits` times 2 to the `power`, with the top bit of `high` as its sign. Inexact digits have 55 bits or more.
fn soft_pack(high: u32, digits: vec2<u32>, power: i32) -> vec2<u32> {
    let zeros = leading_zeros_64(digits);
    let field = power + 1086i - i32(zeros);
    let guarded = shr_sticky(shl_64(digits, zeros), 9i + max(1i - field, 0i));
    let rounded = shr_u64(add_64(guarded, vec2<u32>(1u + ((guarded.x >> 2u) & 1u), 0u)), 2u);
    var bits = vec2<u32>(rounded.x, rounded.y + (u32(max(field, 1i) - 1i) << 20u));
    bits = select(bits, vec2<u32>(0u, 0x7ff00000u), field > 2046i);
    bits = select(bits, vec2<u32>(), zeros == 64u);
    return vec2<u32>(bits.x, bits.y | (high & 0x80000000u));
}

// NaN if there is no result, or else an infinity with the top bit of `high` as its sign.
fn soft_special(high: u32, has_no_result: bool) -> vec2<u32> {
    return vec2<u32>(0u, select(0x7ff00000u | (high & 0x80000000u), 0x7ff80000u, has_no_result));
}

fn soft_add(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let swaps = less_u64(soft_abs(a), soft_abs(b));
    let large = select(a, b, swaps);
    let small = select(b, a, swaps);
    let x = soft_unpack(large);
    let y = soft_unpack(small);
    let aligned = shr_sticky(shl_64(y.xy, 10u), i32(x.z - y.z));
    let digits = add_64(shl_64(x.xy, 10u), flip_64(aligned, a.y ^ b.y));
    let cancels = all(a == soft_neg(b));
    let total = soft_pack(select(large.y, 0u, cancels), digits, i32(x.z) - 10i);
    let special = soft_special(large.y, cancels | (soft_class(large) > 0x7ff00000u));
    return select(total, special, soft_class(large) >= 0x7ff00000u);
}

fn soft_sub(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return soft_add(a, soft_neg(b));
}

fn mul_wide_u32(a: u32, b: u32) -> vec2<u32> {
    return vec2<u32>(a * b, mul_high_u32(a, b));
}

fn soft_mul(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let x = soft_unpack(a);
    let y = soft_unpack(b);
    let low = mul_wide_u32(x.x, y.x);
    let middle = add_64(add_64(mul_wide_u32(x.x, y.y), mul_wide_u32(x.y, y.x)), vec2<u32>(low.y, 0u));
    let high = add_64(mul_wide_u32(x.y, y.y), vec2<u32>(middle.y, 0u));
    let rest = (middle.x >> 10u) | u32(((middle.x << 22u) | low.x) != 0u);
    let product = soft_pack(a.y ^ b.y, shl_64(high, 22u) | vec2<u32>(rest, 0u), i32(x.z + y.z) + 42i);
    let most = max(soft_class(a), soft_class(b));
    let special = soft_special(a.y ^ b.y, (most > 0x7ff00000u) | (min(soft_class(a), soft_class(b)) == 0u));
    return select(product, special, most >= 0x7ff00000u);
}

fn soft_div(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let x = soft_unpack(a);
    let y = soft_unpack(b);
    var digits = vec2<u32>();
    var rest = x.xy;
    for (var place = 0u; place < 57u; place += 1u) {
        let fits = !less_u64(rest, y.xy);
        rest = shl_64(select(rest, sub_64(rest, y.xy), fits), 1u);
        digits = shl_64(digits, 1u) | vec2<u32>(u32(fits), 0u);
    }
    digits.x |= u32(any(rest != vec2<u32>()));
    let above = soft_class(a);
    let below = soft_class(b);
    let quotient = soft_pack(a.y ^ b.y, select(digits, vec2<u32>(), below == 0x7ff00000u), i32(x.z - y.z) - 56i);
    let has_nan = max(above, below) > 0x7ff00000u;
    let special = soft_special(a.y ^ b.y, has_nan | (above == below));
    return select(quotient, special, has_nan | (above == 0x7ff00000u) | (below == 0u));
}

fn soft_sqrt(a: vec2<u32>) -> vec2<u32> {
    let x = soft_unpack(a);
    var unread = shl_64(x.xy, 10u + (x.z & 1u));
    var digits = vec2<u32>();
    var rest = vec2<u32>();
    for (var place = 0u; place < 56u; place += 1u) {
        rest = shl_64(rest, 2u) | vec2<u32>(unread.y >> 30u, 0u);
        unread = shl_64(unread, 2u);
        let trial = shl_64(digits, 2u) | vec2<u32>(1u, 0u);
        let fits = !less_u64(rest, trial);
        rest = select(rest, sub_64(rest, trial), fits);
        digits = shl_64(digits, 1u) | vec2<u32>(u32(fits), 0u);
    }
    digits.x |= u32(any(rest != vec2<u32>()));
    let root = soft_pack(a.y, digits, (i32(x.z) >> 1u) - 29i);
    let special = soft_special(0u, any(a != vec2<u32>(0u, 0x7ff00000u)));
    return select(root, special, (a.y >= 0x7ff00000u) & (soft_class(a) != 0u));
}

fn soft_equal(a: vec2<u32>, b: vec2<u32>) -> bool {
    let most = max(soft_class(a), soft_class(b));
    return (most == 0u) | (all(a == b) & (most <= 0x7ff00000u));
}

fn soft_less(a: vec2<u32>, b: vec2<u32>) -> bool {
    let is_ordered = max(soft_class(a), soft_class(b)) <= 0x7ff00000u;
    return is_ordered & less_i64(flip_64(soft_abs(a), a.y), flip_64(soft_abs(b), b.y));
}

fn soft_at_most(a: vec2<u32>, b: vec2<u32>) -> bool {
    return soft_less(a, b) | soft_equal(a, b);
}

fn soft_min(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, soft_less(b, a) | (soft_class(a) > 0x7ff00000u));
}

fn soft_max(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, soft_less(a, b) | (soft_class(a) > 0x7ff00000u));
}

fn soft_trunc(a: vec2<u32>) -> vec2<u32> {
    let fraction = 1075i - i32((a.y >> 20u) & 0x7ffu);
    let dropped = u32(select(max(fraction, 0i), 63i, fraction > 52i));
    return shl_64(shr_u64(a, dropped), dropped);
}

fn soft_floor(a: vec2<u32>) -> vec2<u32> {
    let whole = soft_trunc(a);
    return select(whole, soft_add(whole, vec2<u32>(0u, 0xbff00000u)), soft_less(a, whole));
}

fn soft_ceil(a: vec2<u32>) -> vec2<u32> {
    return soft_neg(soft_floor(soft_neg(a)));
}

// A sum with 2^52 has no room for a fraction.
fn soft_round(a: vec2<u32>) -> vec2<u32> {
    let large = vec2<u32>(0u, 0x43300000u);
    let whole = soft_sub(soft_add(soft_abs(a), large), large);
    return select(vec2<u32>(whole.x, whole.y | (a.y & 0x80000000u)), a, soft_class(a) >= large.y);
}

fn soft_from_f32(x: f32) -> vec2<u32> {
    let bits = bitcast<u32>(x);
    let field = (bits >> 23u) & 0xffu;
    let digits = vec2<u32>((bits & 0x7fffffu) | (min(field, 1u) << 23u), 0u);
    let finite = soft_pack(bits, digits, i32(max(field, 1u)) - 150i);
    return select(finite, soft_special(bits, (bits & 0x7fffffu) != 0u), field == 0xffu);
}

fn soft_to_f32(a: vec2<u32>) -> f32 {
    let x = soft_unpack(a);
    let field = i32(x.z) + 179i;
    let guarded = shr_sticky(x.xy, 27i + max(1i - field, 0i)).x;
    var bits = ((guarded + 1u + ((guarded >> 2u) & 1u)) >> 2u) + (u32(max(field, 1i) - 1i) << 23u);
    bits = select(bits, 0x7f800000u, field > 254i);
    bits = select(bits, 0x7fc00000u, soft_class(a) > 0x7ff00000u);
    return bitcast<f32>(bits | (a.y & 0x80000000u));
}

fn soft_from_u64(a: vec2<u32>) -> vec2<u32> {
    return soft_pack(0u, a, 0i);
}

fn soft_from_i64(a: vec2<u32>) -> vec2<u32> {
    return soft_pack(a.y, flip_64(a, a.y), 0i);
}

// The low 64 bits of the whole part, in two's complement.
fn soft_to_integer(a: vec2<u32>) -> vec2<u32> {
    let x = soft_unpack(a);
    let count = u32(min(abs(i32(x.z)), 63i));
    return flip_64(select(shr_u64(x.xy, count), shl_64(x.xy, count), i32(x.z) > 0i), a.y);
}
