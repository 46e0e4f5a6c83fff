//! Non-maximum suppression. The boxes are settled in order of score, a block at a time.

use crate::{copy::full, index_select, nonzero, sort_with};
use tilewright_runtime::{Error, prelude::*};

/// Boxes that one thread settles among themselves.
const BLOCK: usize = 64;

/// Whether the intersection of two boxes is more than `threshold` of their union.
#[device]
fn overlap<S: Float>(boxes: &View<Any, 2>, a: usize, b: usize, threshold: S) -> bool {
    let (a, b) = (boxes.load([a, 0], 4).cast::<S>(), boxes.load([b, 0], 4).cast::<S>());
    let width = (a[2].min(b[2]) - a[0].max(b[0])).max(0.0);
    let common = width * (a[3].min(b[3]) - a[1].max(b[1])).max(0.0);
    let union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - common;
    (union != 0.0) & (common / union > threshold)
}

#[kernel(workgroup_size = 1)]
fn settle_block<S: Float>(boxes: &View<Any, 2>, is_kept: &mut View<i32>, first: usize, end: usize, threshold: S) {
    for better in first..end {
        if is_kept[better] != 0 {
            for worse in better + 1..end {
                if overlap(boxes, better, worse, threshold) {
                    is_kept[worse] = 0;
                }
            }
        }
    }
}

/// Drops the later boxes that overlap one which the block has kept.
#[kernel]
fn suppress_later<S: Float>(boxes: &View<Any, 2>, is_kept: &mut View<i32>, first: usize, end: usize, threshold: S) {
    let own = end + global_id();
    if own < is_kept.len() {
        for better in first..end {
            if (is_kept[better] != 0) & overlap(boxes, better, own, threshold) {
                is_kept[own] = 0;
            }
        }
    }
}

ops! {
    /// The indices of the boxes, by falling score, that overlap no better one which is kept. A box is (x1, y1, x2, y2).
    /// The call waits for the device.
    #[effects(ReadsBack)]
    "torchvision.nms.default" =>
    fn nms(dets: &Tensor, scores: &Tensor, iou_threshold: f64) -> Tensor {
        let (&[count, 4], true) = (dets.sizes(), dets.dtype().is_float()) else {
            return Err(Error::invalid("dets", format!("is {} {:?}, but must be floats [N, 4]", dets.dtype(), dets.sizes())));
        };
        if scores.sizes() != [count] || !scores.dtype().is_float() {
            return Err(Error::invalid("scores", format!("must be {count} floats, one for each box")));
        }
        let (order, wide, threshold) = (sort_with(scores, 0, true)?.1, dets.dtype().wide(), iou_threshold.into());
        let (boxes, is_kept) = (index_select(dets, 0, &order)?, full(dets.device(), &[count], DType::I32, 1)?);
        for first in (0..count).step_by(BLOCK) {
            let end = count.min(first + BLOCK);
            settle_block::launch(Grid::covering(1), wide, &boxes, &is_kept, first, end, threshold)?;
            suppress_later::launch(Grid::covering(count - end), wide, &boxes, &is_kept, first, end, threshold)?;
        }
        index_select(&order, 0, &nonzero(&is_kept)?.select(1, 0)?)
    }
}
