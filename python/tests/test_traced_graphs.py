"""Graphs as `torch.jit.trace` prints them, against the functions that were traced."""

import math

import pytest
import torch
from torch import nn
from torch.jit._trace import trace  # PyTorch 2.16 has it by this name alone.
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import tilewright

pytestmark = [pytest.mark.interpreter, pytest.mark.filterwarnings("ignore")]

SIZES = {"x": (6, 8), "v": (8,), "c": (2, 6, 8), "im": (2, 4, 6, 6), "w": (4, 4, 3, 3)}
EXPRESSIONS = """
x @ x.T; x @ v; v @ v; c @ c.transpose(1, 2); c @ x.t(); x @ c.mT; v @ c.mT; im @ im[:1, :1].mT; torch.mv(x, v);
torch.dot(v, v); torch.outer(v, v);

x.chunk(2, -1); x.chunk(4); torch.cat(x.chunk(3, 1)[::-1], 1); x.split(4, 1); x.split([2, 6], 1); x.unbind();
x.tensor_split(3, 1); x.narrow(1, 2, 3);

x.view(x.size(0) * 2, -1); x.reshape(x.shape[0], 2, x.shape[1] // 2); x / x.size(-1) ** 0.5; x * x.size(1) ** -0.5;
x[:, : x.size(1) - 1]; x * (1 / x.size(0)); x.sum() / x.numel(); x[: x.size(0) % 4 + 1]; x[:, -x.size(0):];
x / math.sqrt(x.size(1)); x * (x.size(0) > 2); x.clamp(max=x.size(0)); x / torch.sqrt(torch.tensor(8.0));
x[10 - x.size(1)]; x[torch.div(x.size(0), 2, rounding_mode='floor')];

F.conv2d(im, w, None, 1, 1); F.conv2d(im, w, padding='same'); F.conv2d(im, w[:, :, :2, :2], padding='same');
F.conv2d(im, w, padding='valid'); F.conv2d(im[0], w); F.conv1d(c, c[:, :, :3], v[:2]);
F.conv_transpose2d(im, w, stride=2);

F.max_pool2d(im, 2); F.max_pool1d(c, 2); F.avg_pool2d(im, 2); F.avg_pool1d(c, 3, 2, 1); F.adaptive_avg_pool2d(im, 1);
F.adaptive_avg_pool1d(c, 3); F.interpolate(im, scale_factor=2); F.interpolate(im, (5, 7), mode='bilinear');
F.interpolate(c, scale_factor=2); F.pixel_shuffle(im, 2); F.unfold(im, 2);
F.grid_sample(im, im[..., :2], align_corners=False);

F.pad(x, (1, 2)); F.pad(im, (1, 1, 2, 0), 'reflect'); F.pad(im, (1, 1, 2, 0), 'replicate');
F.pad(c, (1, 2), 'circular'); F.pad(c, (1, 2), 'reflect');

F.layer_norm(x, (8,), v, v); F.layer_norm(x, x.shape[-1:]); F.group_norm(im, 2, v[:4], v[4:]); F.instance_norm(im);
F.rms_norm(x, (8,), v); F.batch_norm(im, v[:4], v[4:].abs()); F.normalize(x); F.cosine_similarity(x, x + 1); x.norm();
x.norm(dim=1); torch.linalg.norm(x, dim=-1); x.norm(p=1, dim=0, keepdim=True);

x.var(); x.var(1); x.std(1, False, True); x.var(unbiased=False); x.std(correction=0); torch.var_mean(x, 1);
torch.std_mean(x); x.logsumexp(1); x.mean((0, 1)); x.max(1); x.max(); torch.max(x, v); x.amax(1); x.argmax(1);
x.argsort(1); x.sort(1); x.topk(2); x.cumsum(1); x.prod(1); (x > 0).any(1); (x > 0).sum();

F.relu6(x); F.selu(x); F.celu(x, 2.0); F.logsigmoid(x); F.glu(x); F.prelu(x, v); F.softmin(x, 1); F.softsign(x);
F.tanhshrink(x); F.gelu(x, approximate='tanh'); F.silu(x); F.elu(x); F.leaky_relu(x); F.hardswish(x); F.softplus(x);
F.mish(x); F.relu(x + 1, True); F.dropout(x, 0.5, False); F.dropout2d(im, 0.5, False); F.relu6(x * 9, True);

F.scaled_dot_product_attention(im, im, im); F.scaled_dot_product_attention(im, im, im, is_causal=True);
F.scaled_dot_product_attention(im, im, im, x[:, :6] > 0, scale=0.3);
F.scaled_dot_product_attention(im, im[:, :2], im[:, :2], x[:, :6], enable_gqa=True);

torch.einsum('bij,bkj->bik', c, c); torch.einsum('ij,j', x, v); torch.einsum('...ij,kj->...ki', im, x[:, :6]);
torch.einsum('ii->i', x[:, :6]); torch.einsum('ij,kj,k->', x, x, v[:6]); torch.einsum('i,j->ji', v, v[:3]);

F.linear(c, x, v[:6]); F.linear(x, v); F.embedding(ids, x); F.cross_entropy(x, ids);
F.cross_entropy(x, ids, v.abs(), label_smoothing=0.1); F.cross_entropy(x, x.softmax(1));
F.cross_entropy(c, ids.repeat(3)[:16].view(2, 8)); F.nll_loss(x, ids); F.mse_loss(x, x * 2); F.l1_loss(x, x * 2);
F.smooth_l1_loss(x, x * 2); F.binary_cross_entropy_with_logits(x, x.sigmoid()); F.one_hot(ids, 7);

(x > 0) & (x < 1); (x > 0) | (x < -1); (x > 0) ^ (x < 1); ~(x > 0); 1 - x; 2 ** x; 2 / x; x // 2; x % 2; -x;
x.clip(0, 1); torch.where(x > 0, x, 0.0); x.masked_fill(x > 0, float('-inf')); torch.true_divide(x, 2);
torch.multiply(x, v); torch.subtract(x, v); torch.concat([x, x]); torch.stack([x, x], 1); torch.hstack([x, x]);
torch.vstack([v, x]); x.sinh(); x.cosh(); x.tanh().asin(); x.tanh().acos(); x.round(decimals=1);

x.float(); x.half(); x.to(torch.int64); x.to(ids); x.to('cpu'); x.to(x.device, torch.float16); x.bool();
x.type_as(ids); x.contiguous(); x.clone(); x.detach(); x.cpu();

torch.zeros_like(x) + x; torch.ones_like(ids); torch.full_like(x, 2); torch.zeros(2, x.size(1)) + v;
torch.ones(6, 8).tril() * x; torch.full((8,), 2.5) * v; torch.arange(8) + x; torch.arange(1, x.size(1), 2);
torch.arange(0.5, 3); torch.eye(6) @ x; torch.linspace(0, 1, 8) * v; x.new_zeros(3); x.new_ones(x.shape);
x.new_full((2,), 3);

x[1]; x[:, None]; x[..., ::2]; x[ids]; x[:, ids]; x[x > 0]; x.flatten(); im.flatten(1); x.unflatten(1, (2, -1));
im.movedim(1, -1); im.swapaxes(1, 2); x.reshape_as(x.T); x.expand(2, -1, -1); v.broadcast_to(2, 8); x.tile(2);
x.repeat_interleave(2, 1); x.repeat_interleave(2); x.flip(0); x.roll(1, 1); x.unfold(1, 3, 2); x.diagonal();
x.gather(1, ids[:, None]); x.index_select(0, ids); x.triu(1); x.squeeze(); x.ravel();
torch.meshgrid(v, v[:3], indexing='ij'); x.clone().copy_(v); (y := x.clone(), y.__setitem__(0, 1.0))[0];
x.clone().masked_fill_(x > 0, 1); x.clone().index_put_((ids,), v); x * torch.tensor(2.0);
x[:, :3] * torch.tensor([0.5, 0.25, 2]); x[torch.tensor([[1, 2], [0, 5]])]; x[:, :2] * torch.tensor([[1e-3, 2e-3]]);
(x.max(1), (v, x + 1)); x * 1j; F.interpolate(c, scale_factor=2, mode="linear");
"""


def run(graph, *inputs):
    outputs = tilewright.compile_graph(str(graph))(*(tilewright.from_torch(tensor.detach()) for tensor in inputs))
    return [output.to_torch() for output in tree_leaves(outputs)]


@pytest.mark.parametrize("expression", [each.strip() for each in EXPRESSIONS.split(";")[:-1]])
def test_an_expression(expression):
    inputs = (*(torch.randn(sizes) for sizes in SIZES.values()), torch.tensor([1, 0, 5, 2, 2, 3]))
    names = {"__name__": __name__, "torch": torch, "F": F, "math": math}
    function = eval(f"lambda {', '.join(SIZES)}, ids: {expression}", names)
    graph = trace(function, inputs, check_trace=False).graph
    assert_close(run(graph, *inputs), tree_leaves(function(*inputs)), rtol=1e-4, atol=1e-5)


def test_sizes_follow_the_inputs_and_cost_no_launch():
    def function(x):
        return x.view(x.size(0) * 2, x.size(1) // 2) * x.size(1) ** -0.5

    graph, x = trace(function, torch.ones(2, 4)).graph, torch.randn(3, 10)
    before = tilewright.launch_count()
    assert_close(run(graph, x), [function(x)])
    assert tilewright.launch_count() == before + 1


def test_dropout_in_training_draws_in_each_run():
    x = torch.ones(4000)
    graph = trace(lambda x: F.dropout(x, 0.75), x, check_trace=False).graph
    [first], [second] = run(graph, x), run(graph, x)
    assert first.unique().tolist() == [0, 4] and 0.85 < first.mean() < 1.15 and not torch.equal(first, second)


def test_what_the_message_for_a_module_says_to_print_runs():
    layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 3)
    module, inputs = nn.Sequential(*layers).eval(), (torch.randn(2, 2, 6, 6),)
    with pytest.raises(tilewright.Error, match=r"`%self.*print `torch.jit._get_trace_graph\(module, inputs\)\[0\]`"):
        run(trace(module, inputs).graph)
    graph = torch.jit._get_trace_graph(module, inputs)[0]
    assert_close(run(graph, *inputs, *module.state_dict().values()), [module(*inputs)])


def test_a_constant_that_is_not_printed_is_refused():
    weight = torch.randn(11)
    with pytest.raises(tilewright.Error, match="make it an argument of the function"):
        run(trace(lambda x: x * weight, weight + 1).graph)
