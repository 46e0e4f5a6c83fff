// Converts to f16 in both forms that kernels use, since a driver may have an instruction for each.
enable f16;

struct Probe {
    values: array<vec4<f32>, 4>,
    vectors: array<vec4<f16>, 4>,
    scalars: array<f16, 16>,
}

@group(0) @binding(0) var<storage, read_write> probe: Probe;

@compute @workgroup_size(16)
fn main(@builtin(local_invocation_index) i: u32) {
    probe.scalars[i] = f16(probe.values[i / 4u][i % 4u]);
    if i < 4u {
        let v = probe.values[i];
        probe.vectors[i] = vec4<f16>(f16(v.x), f16(v.y), f16(v.z), f16(v.w));
    }
}
