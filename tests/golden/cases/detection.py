"""torchvision's operators on boxes."""

import torch
import torchvision  # noqa: F401
from calls import case, f16, f64, randn, tensor

corners = torch.rand(150, 2) * 20
boxes = torch.cat([corners, corners + torch.rand(150, 2) * 9], 1)
case("torchvision.nms.default", boxes, randn(150), 0.3)
case(
    "torchvision.nms.default",
    tensor([[0, 0, 2, 2], [0, 0, 2, 2], [1, 1, 1, 1], [1, 1, 1, 1]], f64),
    randn(4, dtype=f64),
    0.5,
)
case("torchvision.nms.default", randn(0, 4), randn(0), 0.5)
case("torchvision.nms.default", randn(2, 3), randn(2), 0.5).fails("dets")
case("torchvision.nms.default", randn(2, 4), randn(3), 0.5).fails("scores")

# Inside, over the edges, smaller than a pixel, and a whole number of pixels to a bin.
rois = tensor([[0, 1.3, 2.2, 9.1, 7.7], [1, -5, -3.3, 21, 18.1], [1, 4.1, 4.1, 4.3, 4.2], [0, 0, 0, 12, 12]])
for samples, aligned in ((2, False), (-1, True)):
    case("torchvision.roi_align.default", randn(2, 5, 7, 8), rois, 0.5, 2, 3, samples, aligned)
    case("torchvision._roi_align_backward.default", randn(4, 5, 2, 3), rois, 0.5, 2, 3, 2, 5, 7, 8, samples, aligned)
case("torchvision.roi_align.default", randn(2, 2, 4, 4, dtype=f16), rois[:1].half(), 0.25, 2, 2, 0, False)
case("torchvision.roi_align.default", randn(1, 2, 4, 4), rois[:0], 1.0, 2, 2, 0, False)
case("torchvision.roi_align.default", randn(1, 2, 4, 4), rois[:, 1:], 1.0, 2, 2, 0, False).fails("rois")
