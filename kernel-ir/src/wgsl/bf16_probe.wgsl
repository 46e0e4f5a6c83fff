@group(0) @binding(0) var<storage, read_write> probe: array<u32>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) i: u32) {
    probe[16u + i] = pack_bf16(bitcast<f32>(probe[2u * i]), bitcast<f32>(probe[2u * i + 1u]));
}
