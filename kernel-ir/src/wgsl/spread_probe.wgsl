enable f16;
enable wgpu_cooperative_matrix;
diagnostic(off, derivative_uniformity);

const LEN = SIZEu * SIZEu;

@group(0) @binding(0) var<storage, read_write> probe: array<f32>;
var<workgroup> counting: array<f32, LEN>;
var<workgroup> identity: array<f16, LEN>;

@compute @workgroup_size(LEN / 8u)
fn main(@builtin(local_invocation_index) lane: u32) {
    let first = lane * 8u;
    for (var at = first; at < first + 8u; at++) {
        counting[at] = f32(at);
        identity[at] = f16(at / SIZEu == at % SIZEu);
    }
    workgroupBarrier();
    let sum = coopLoadT<coop_matSIZExSIZE<f32, C>>(&counting[0], SIZEu);
    let e = array(
        fragment_element(sum, 0u), fragment_element(sum, 1u), fragment_element(sum, 2u), fragment_element(sum, 3u),
        fragment_element(sum, 4u), fragment_element(sum, 5u), fragment_element(sum, 6u), fragment_element(sum, 7u),
    );
    let left = left_of_f16(e[0], e[1], e[2], e[3], e[4], e[5], e[6], e[7]);
    let right = coopLoadT<coop_matSIZExSIZE<f16, B>>(&identity[0], SIZEu);
    let twice = coopMultiplyAdd(left, right, sum_of(e[0], e[1], e[2], e[3], e[4], e[5], e[6], e[7]));
    workgroupBarrier();
    coopStoreT(twice, &counting[0], SIZEu);
    workgroupBarrier();
    for (var position = 0u; position < 8u; position++) {
        probe[first + position] = e[position];
        probe[LEN + first + position] = counting[first + position];
    }
}

