// Blank lines part the functions, and each comes after those that it calls.
// A `vec2<u32>` is a 64-bit integer, low word first.

fn through_f16(x: f32, zero: u32) -> f32 {
    return f32(bitcast<vec2<f16>>(bitcast<u32>(vec2(f16(x), 0h)) ^ zero).x);
}

// In integers, since NVIDIA's own conversion cuts bf16 off whatever it is told.
fn nearest_bf16(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    return select(bits + 0x7fffu + ((bits >> 16u) & 1u), 0x7fc00000u, (bits & 0x7fffffffu) > 0x7f800000u);
}

fn pack_bf16(low: f32, high: f32) -> u32 {
    return (nearest_bf16(low) >> 16u) | (nearest_bf16(high) & 0xffff0000u);
}

fn round_to_bf16(x: f32) -> f32 {
    return bitcast<f32>(nearest_bf16(x) & 0xffff0000u);
}

// Works on the bits, since drivers fold a conversion to f16 and back.
fn round_to_f16(x: f32) -> f32 {
    let magnitude = bitcast<u32>(x) & 0x7fffffffu;
    let normal = (magnitude + 0xfffu + ((magnitude >> 13u) & 1u)) & 0xffffe000u;
    let subnormal = bitcast<u32>(round(abs(x) * 0x1p24f) * 0x1p-24f);
    var rounded = select(normal, subnormal, magnitude < 0x38800000u);
    rounded = select(rounded, 0x7f800000u, magnitude >= 0x477ff000u);
    rounded = select(rounded, 0x7fc00000u, magnitude > 0x7f800000u);
    return bitcast<f32>(rounded | (bitcast<u32>(x) & 0x80000000u));
}

// `pack2x16float` may round either way, and is undefined past the largest f16.
fn f16_bits(x: f32) -> u32 {
    let magnitude = bitcast<u32>(x) & 0x7fffffffu;
    let normal = min((magnitude - 0x38000000u + 0xfffu + ((magnitude >> 13u) & 1u)) >> 13u, 0x7c00u);
    let subnormal = u32(round(abs(x) * 0x1p24f));
    var rounded = select(normal, subnormal, magnitude < 0x38800000u);
    rounded = select(rounded, 0x7e00u, magnitude > 0x7f800000u);
    return rounded | ((bitcast<u32>(x) >> 16u) & 0x8000u);
}

// On processors without AVX-512, lavapipe's `trunc` of an f64 is wrong past 2^24.
fn trunc_f64(x: f64) -> f64 {
    return select(floor(x), ceil(x), x < 0.0lf);
}

// Its `round` is wrong there too, and on ties.
fn round_f64(x: f64) -> f64 {
    let below = floor(x);
    let is_odd = floor(below * 0.5lf) * 2.0lf < below;
    let excess = x - below;
    return select(below, ceil(x), (excess > 0.5lf) | ((excess == 0.5lf) & is_odd));
}

fn mul_high_u32(a: u32, b: u32) -> u32 {
    let a_low = a & 0xffffu;
    let a_high = a >> 16u;
    let b_low = b & 0xffffu;
    let b_high = b >> 16u;
    let first = a_high * b_low + ((a_low * b_low) >> 16u);
    let second = a_low * b_high + (first & 0xffffu);
    return a_high * b_high + (first >> 16u) + (second >> 16u);
}

fn add_64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let low = a.x + b.x;
    return vec2<u32>(low, a.y + b.y + u32(low < a.x));
}

fn sub_64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return vec2<u32>(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn neg_64(a: vec2<u32>) -> vec2<u32> {
    return sub_64(vec2<u32>(), a);
}

// Negates `a` if the top bit of `high` is set.
fn flip_64(a: vec2<u32>, high: u32) -> vec2<u32> {
    return select(a, neg_64(a), high >= 0x80000000u);
}

fn mul_64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return vec2<u32>(a.x * b.x, mul_high_u32(a.x, b.x) + a.x * b.y + a.y * b.x);
}

fn less_u64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return select((a.y < b.y), (a.x < b.x), a.y == b.y);
}

fn less_i64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return select((i32(a.y) < i32(b.y)), (a.x < b.x), a.y == b.y);
}

fn min_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_u64(b, a));
}

fn min_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_i64(b, a));
}

fn max_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_u64(a, b));
}

fn max_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_i64(a, b));
}

fn shl_64(a: vec2<u32>, count: u32) -> vec2<u32> {
    let n = count & 31u;
    let low = a.x << n;
    let high = (a.y << n) | ((a.x >> 1u) >> (31u - n));
    return select(vec2<u32>(low, high), vec2<u32>(0u, low), (count & 32u) != 0u);
}

fn shr_u64(a: vec2<u32>, count: u32) -> vec2<u32> {
    let n = count & 31u;
    let low = (a.x >> n) | ((a.y << 1u) << (31u - n));
    let high = a.y >> n;
    return select(vec2<u32>(low, high), vec2<u32>(high, 0u), (count & 32u) != 0u);
}

fn shr_i64(a: vec2<u32>, count: u32) -> vec2<u32> {
    let fill = vec2<u32>(u32(i32(a.y) >> 31u));
    return shr_u64(a ^ fill, count) ^ fill;
}

// The quotient, then the remainder.
fn long_division(a: vec2<u32>, b: vec2<u32>) -> vec4<u32> {
    if all(b == vec2<u32>()) {
        return vec4<u32>(a, b);
    }
    if (a.y | b.y) == 0u {
        return vec4<u32>(a.x / b.x, 0u, a.x % b.x, 0u);
    }
    let b_zeros = select(countLeadingZeros(b.y), 32u + countLeadingZeros(b.x), b.y == 0u);
    var quotient = vec2<u32>();
    var rest = a;
    for (var place = i32(b_zeros) - i32(countLeadingZeros(a.y)); place >= 0i; place -= 1i) {
        let part = shl_64(b, u32(place));
        let fits = !less_u64(rest, part);
        rest = select(rest, sub_64(rest, part), fits);
        quotient = shl_64(quotient, 1u) | vec2<u32>(u32(fits), 0u);
    }
    return vec4<u32>(quotient, rest);
}

fn div_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return long_division(a, b).xy;
}

fn rem_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return long_division(a, b).zw;
}

fn div_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return flip_64(div_u64(flip_64(a, a.y), flip_64(b, b.y)), a.y ^ b.y);
}

fn rem_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return flip_64(rem_u64(flip_64(a, a.y), flip_64(b, b.y)), a.y);
}

fn i32_to_i64(a: i32) -> vec2<u32> {
    return vec2<u32>(u32(a), u32(a >> 31u));
}

// Rounds once: the lowest of the top 32 bits stands for all that are dropped.
fn u64_to_f32(a: vec2<u32>) -> f32 {
    let zeros = countLeadingZeros(a.y);
    let top = shl_64(a, zeros);
    return f32(top.y | u32(top.x != 0u)) * bitcast<f32>((159u - zeros) << 23u);
}

fn i64_to_f32(a: vec2<u32>) -> f32 {
    return bitcast<f32>(bitcast<u32>(u64_to_f32(flip_64(a, a.y))) | (a.y & 0x80000000u));
}

fn f32_to_u64(x: f32) -> vec2<u32> {
    let high = trunc(x * 0x1p-32f);
    return vec2<u32>(u32(x - high * 0x1p32f), u32(high));
}

fn f32_to_i64(x: f32) -> vec2<u32> {
    return flip_64(f32_to_u64(abs(x)), bitcast<u32>(x));
}

fn words_of_u64(a: u64) -> vec2<u32> {
    return vec2<u32>(u32(a), u32(a >> 32u));
}

fn u64_from_2_words(a: vec2<u32>) -> u64 {
    return u64(a.x) | (u64(a.y) << 32u);
}

fn u64_from_4_words(a: vec4<u32>) -> vec2<u64> {
    return vec2<u64>(u64_from_2_words(a.xy), u64_from_2_words(a.zw));
}
