"""The operators that are composed, or made by rule, against the CPU's values and gradients."""

import copy
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import tilewright
import tilewright.torch

DEVICE = "tilewright"


def ramp(x, *bounds):
    return torch.arange(*bounds, device=x.device)


def bag(x, mode):
    return F.embedding_bag(ramp(x, 7) % 5, x.view(-1, 6), ramp(x, 3) ** 2, mode=mode, padding_idx=2)


# Each gets a tensor of sizes (2, 3, 4, 5), between -1 and 1.
CALLS = {
    "arange": lambda x: (ramp(x, 5), ramp(x, 9, 2, -3), ramp(x, 0.5, 2, 0.25), ramp(x, 0)),
    "factories": lambda x: (torch.eye(3, device=x.device), torch.linspace(0, 1, 5, device=x.device), x.new_ones(2)),
    "out": lambda x: (
        torch.mul(x.detach(), 2, out=x.new_empty(0)),
        torch.max(x.detach(), 1, out=(x.new_empty(0), ramp(x, 0))),
    ),
    "in place": lambda x: (x.clone().cumsum_(1), x.clone().tril_(), x.clone().index_fill_(1, ramp(x, 1), 3)),
    "a number on the CPU": lambda x: (x * torch.tensor(2.0), 2 - x, x[torch.tensor([1, 0])]),
    "hyperbolic": lambda x: ((x * 80).sinh(), (x * 80).cosh(), (x * 99).asinh(), (x + 2).acosh(), x.atanh()),
    "inverses": lambda x: (x.asin(), x.acos(), x.erfinv(), (x * 1e-4).erfinv() * 1e4, x.signbit()),
    "complex": lambda x: torch.view_as_real(torch.polar(x + 1, x) * torch.complex(x, x)),
    "fft": lambda x: (torch.fft.rfft2(x).real, torch.fft.irfft(torch.fft.rfft(x)), torch.fft.irfft2(x, (4, 5))),
    "products": lambda x: (
        x.flatten() @ x.flatten(),
        torch.addbmm(x[0, 0, :, :4], x[0], x[1].mT),
        torch.cdist(x, -x, 1),
    ),
    "vectors": lambda x: (x[0, 0] @ x[1, 0, 0], torch.addmv(x[0, 0, :, 0], x[0, 0], x[1, 0, 0], beta=2, alpha=3)),
    "slices by index": lambda x: x.index_copy(2, ramp(x, 3, 0, -2), x[:, :, :2] * 2),
    "slices from the end": lambda x: (x.index_fill(2, ramp(x, -1, 1), 3), x.clone().index_fill_(1, ramp(x, -3, -1), 3)),
    "unpooling": lambda x: (
        F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2, output_size=(4, 5)),
        F.max_unpool3d(*F.max_pool3d(x, 2, return_indices=True), 2, output_size=(3, 4, 5)),
    ),
    "masks": lambda x: (x.masked_select(x > 0), x.masked_scatter(x[0] > 0, x * 2), x[x < 0]),
    "searches": lambda x: (
        torch.searchsorted(x.sort().values, -x),
        torch.bucketize(x, ramp(x, -1, 1, 0.3), right=True),
    ),
    "counts": lambda x: ((x * 3).long().unique(return_inverse=True, return_counts=True), x.detach().histc(7)),
    "repeats": lambda x: (x.repeat_interleave(ramp(x, 3), 1), (ramp(x, 9) % 4).bincount()),
    "scatter_reduce": lambda x: x.scatter_reduce(3, (x.abs() * 3).long(), x * 2, "mean", include_self=False),
    "attention": lambda x: (
        F.scaled_dot_product_attention(x, x * 2, x, is_causal=True),
        F.scaled_dot_product_attention(x, x, x, ramp(x, 4)[:, None] > ramp(x, 4)),
    ),
    "pools": lambda x: (
        F.avg_pool3d(x, 2, padding=1, count_include_pad=False),
        F.max_pool3d(x, (2, 3, 2), 2, 1, return_indices=True),
        F.adaptive_avg_pool3d(x, (2, 3, 2)),
        F.adaptive_max_pool2d(x, (3, 2), return_indices=True),
    ),
    "resizing": lambda x: (
        F.interpolate(x[0], 7, mode="linear"),
        F.interpolate(x[None], scale_factor=1.5, mode="trilinear"),
        F.interpolate(x, (5, 7), mode="nearest-exact"),
        F.pixel_shuffle(x.transpose(1, 2), 2),
    ),
    "pads": lambda x: (F.pad(x, (1, 2, 0, 1), "replicate"), F.pad(x[0], (2, 1), "reflect")),
    "losses": lambda x: (F.cross_entropy(x, (x[:, 0] > 0).long()), F.smooth_l1_loss(x, x * 3), F.logsigmoid(x)),
    "bags": lambda x: [bag(x, mode) for mode in ("sum", "mean", "max")],
}


def results_and_gradients(results, leaves):
    results = [result for result in tree_leaves(results) if result is not None]
    total = sum((result * result.detach().cos()).sum() for result in results if result.requires_grad)
    gradients = torch.autograd.grad(total, leaves) if torch.is_tensor(total) else ()
    return [tensor.cpu() for tensor in (*results, *gradients)]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_agrees_with_the_cpu(name):
    x = torch.rand(2, 3, 4, 5) * 1.98 - 0.99
    inputs = [x.to(device, copy=True).requires_grad_(name != "hyperbolic") for device in (DEVICE, "cpu")]
    assert_close(*(results_and_gradients(CALLS[name](x), [x]) for x in inputs), rtol=1e-4, atol=1e-4)


def padded(layer, x):
    padding = ramp(x, 3) > ramp(x, 1, 3)[:, None]
    return layer(x, src_key_padding_mask=padding)


def encoder(norm=None, mask_check=True, **options):
    layer = nn.TransformerEncoderLayer(8, 2, 16, 0, batch_first=True, **options)
    return nn.TransformerEncoder(layer, 2, norm, mask_check=mask_check)


def hooked(encoder):
    """A hook keeps a layer from its fused operator."""
    encoder.layers[0].linear1.register_forward_hook(lambda *_: None)
    return encoder


LAYERS = {
    "LSTM": (lambda: nn.LSTM(8, 4, bidirectional=True), nn.Module.__call__),
    "GRU": (lambda: nn.GRU(8, 4, 2), nn.Module.__call__),
    "attention": (lambda: nn.MultiheadAttention(8, 2, batch_first=True), lambda layer, x: layer(x, x, x)),
    "encoder": (encoder, padded),
    "encoder with a last norm": (lambda: encoder(nn.LayerNorm(8), mask_check=False), padded),
    "encoder with a hook": (lambda: hooked(encoder()), padded),
    "encoder that norms first": (lambda: encoder(norm_first=True, activation="gelu"), padded),
    "weight norm": (lambda: nn.utils.parametrizations.weight_norm(nn.Conv1d(3, 2, 2)), nn.Module.__call__),
}


@pytest.mark.filterwarnings("ignore:.*nested")
@pytest.mark.parametrize("is_training", [True, False])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_agrees_with_the_cpu(name, is_training):
    make, call = LAYERS[name]
    layer, x = make().train(is_training), torch.randn(2, 3, 8)
    with torch.set_grad_enabled(is_training):
        runs = [(copy.deepcopy(layer).to(device), x.to(device)) for device in (DEVICE, "cpu")]
        found = [results_and_gradients(call(layer, x), [*layer.parameters()]) for layer, x in runs]
    assert_close(*found, rtol=1e-4, atol=1e-4)


# Each has an operator for its gradient. The shapes are those of the arguments after one of (2, 3, 4).
DIFFERENTIABLE = {
    "LSTM cell": (lambda x, *w: torch.lstm_cell(x[0], x[1].chunk(2, 1), *w)[0], [(8, 4), (8, 2), (8,), (8,)]),
    "GRU cell": (lambda x, *w: torch.gru_cell(x[0], x[1], *w), [(12, 4), (12, 4), (12,), (12,)]),
    "weight norm": (torch._weight_norm, [(2, 1, 1)]),
    "distances": (lambda x, y: torch.cdist(x, y, 3), [(5, 4)]),
    "means": (lambda x: F.avg_pool3d(x[None], 2, 1) + F.adaptive_avg_pool3d(x[None], (1, 2, 3)), []),
    "maxima": (lambda x: F.max_pool3d(x[None], 2, 1) + F.adaptive_max_pool2d(x, (2, 3)), []),
    "shrinkage": (lambda x: F.hardshrink(x) * F.softshrink(x), []),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_every_kind_of_derivative_is_the_difference_of_values(name):
    call, shapes = DIFFERENTIABLE[name]
    inputs = [torch.randn(shape, dtype=torch.float64).to(DEVICE).requires_grad_() for shape in [(2, 3, 4), *shapes]]
    assert torch.autograd.gradcheck(call, inputs, fast_mode=True, check_forward_ad=True, nondet_tol=1e-12)
    assert torch.autograd.gradgradcheck(call, inputs, fast_mode=True, nondet_tol=1e-12)

    def total(x):
        return call(x, *inputs[1:]).square().sum()

    assert_close(torch.func.hessian(total)(inputs[0]), torch.autograd.functional.hessian(total, inputs[0]))
    compiled = torch.compile(total, backend=DEVICE, fullgraph=True)
    assert_close(*(torch.autograd.grad(function(inputs[0]), inputs) for function in (compiled, total)))


@pytest.mark.parametrize(
    "make",
    [
        lambda weights: torch.optim.SGD(weights, 0.1, momentum=0.9, weight_decay=0.1, nesterov=True),
        lambda weights: torch.optim.AdamW(weights, 0.1, amsgrad=True),
        lambda weights: torch.optim.RMSprop(weights, 0.1, centered=True),
    ],
)
def test_an_optimizer_agrees_with_the_cpu(make):
    start = [torch.randn(sizes) for sizes in [(2, 3), (6,), (), (), (0,), (5,), (3, 2)] * 2] + [torch.randn(2, 3).T]

    def train(device):
        weights = [tensor.to(device, copy=True).requires_grad_() for tensor in start]
        optimizer = make(weights)
        for _ in range(3):
            for weight in weights:
                weight.grad = weight.detach().cos()
            nn.utils.clip_grad_norm_(weights, 1)
            optimizer.step()
        return [weight.cpu() for weight in weights]

    assert_close(train(DEVICE), train("cpu"))


def test_tensors_of_one_length_share_a_launch_unless_they_overlap():
    tensors = [torch.full((5,), float(value), device=DEVICE) for value in range(6)]
    before = tilewright.launch_count()
    torch._foreach_mul_(tensors, 2)
    assert tilewright.launch_count() == before + 1
    torch._foreach_add_(tensors[1:], tensors[:-1])
    torch._foreach_sub_(tensors[:3], [1, 2, 1])
    assert [tensor[4].item() for tensor in tensors] == [-1, 0, 5, 12, 20, 30]


def test_dropout_follows_the_seed_and_its_gradient_the_mask():
    x = torch.ones(4000, device=DEVICE, requires_grad=True)

    def draws(seed):
        torch.manual_seed(seed)
        return [F.dropout(x, 0.2).tolist() for _ in range(2)]

    first, second = draws(1)
    assert [first, second] == draws(1) != draws(2) and first != second
    assert set(first) == {0, 1.25} and abs(first.count(0) / 4000 - 0.2) < 0.025
    # The second pass has to restore the generator.
    y = torch.utils.checkpoint.checkpoint(F.dropout, x, use_reentrant=False)
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (lambda x: x.uniform_(1, 3), 2, 3**-0.5),
        (lambda x: torch.randn_like(x) * 2, 0, 2),
        (lambda x: x.exponential_(2), 0.5, 0.5),
        (lambda x: x.double().normal_(1, 3), 1, 3),
        (lambda x: x.log_normal_(1, 0.5).log(), 1, 0.5),
        (lambda x: x.geometric_(0.5), 2, 2**0.5),
        (lambda x: ((x.cauchy_(1, 2) - 1) / 2).atan(), 0, torch.pi / 12**0.5),
        (lambda x: torch.randint_like(x, 3, 6), 4, (2 / 3) ** 0.5),
        (lambda x: torch.bernoulli(x * 0.1), 0.1, 0.3),
        (lambda x: x.new_tensor([1, 0, 3]).multinomial(len(x), True), 1.5, 0.75**0.5),
        (lambda x: x.new_tensor([1, 0, 3]).expand(len(x), 3).multinomial(1), 1.5, 0.75**0.5),
    ],
)
def test_draws_have_their_mean_and_deviation(draw, mean, deviation):
    values = draw(torch.ones(3000, device=DEVICE)).cpu().float()
    assert abs(values.mean() - mean) < 4 * deviation / 3000**0.5
    assert abs(values.std() / deviation - 1) < 0.1


ONE_LAUNCH = {
    "uniform": lambda x: x.uniform_(),
    "normal": lambda x: torch.randn_like(x),
    "exponential": lambda x: x.exponential_(),
    "integers": lambda x: torch.randint(9, x.shape, device=DEVICE),
    "chances": torch.bernoulli,
    "dropout": F.dropout,
    "arange": lambda x: ramp(x, 9),
    "search": lambda x: torch.bucketize(x.T, x[0]),
    "inverse": torch.erfinv,
}


@pytest.mark.parametrize("name", ONE_LAUNCH)
def test_a_common_call_is_one_launch_and_runs_no_python(name):
    x, frames = torch.zeros(3, 5, device=DEVICE).T, []
    before = tilewright.launch_count()
    sys.setprofile(lambda frame, event, _: frames.append(frame.f_globals["__name__"]))
    try:
        ONE_LAUNCH[name](x).clone().half().sum().cpu().to(DEVICE).item()
    finally:
        sys.setprofile(None)
    assert not [name for name in frames if name.startswith(("tilewright", "torch._decomp", "torch._refs"))]
    middle = tilewright.launch_count()
    x.clone().half().sum().item()
    assert middle - before == tilewright.launch_count() - middle + 1


@pytest.mark.parametrize("way", ["fused", "foreach"])
def test_no_operator_of_a_transformers_training_step_runs_our_python(way):
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True).to(DEVICE)
    optimizer, scaler = torch.optim.AdamW(layer.parameters(), **{way: True}), torch.amp.GradScaler(DEVICE, 4.0)
    x, target, frames = torch.randn(2, 3, 8).to(DEVICE), torch.randint(8, [6]).to(DEVICE), set()

    def step():
        with torch.autocast(DEVICE, torch.float16):
            loss = torch.nn.functional.cross_entropy(layer(x).flatten(0, 1), target)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(layer.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()

    step()
    before = layer.linear1.weight.cpu()
    sys.setprofile(lambda frame, event, _: frames.add(f"{frame.f_globals['__name__']}.{frame.f_code.co_name}"))
    try:
        step()
    finally:
        sys.setprofile(None)
    ours = {name for name in frames if name.startswith(("tilewright", "torch._decomp", "torch._refs"))}
    # None of these is an operator. Newer PyTorch also asks for the stream, and whether there is a device.
    ours -= {"tilewright.torch._accelerator.<lambda>", "tilewright.torch._module.is_available"}
    assert ours == {"tilewright.torch._module.get_amp_supported_dtype", "tilewright.torch._device.run_backward"}
    assert not torch.equal(layer.linear1.weight.cpu(), before)


def test_a_generator_of_the_cpu_seeds_the_device():
    def order(seed):
        return torch.randperm(20, generator=torch.Generator().manual_seed(seed), device=DEVICE).tolist()

    assert order(1) == order(1) != order(2) and sorted(order(1)) == list(range(20))


def test_a_seed_from_before_the_import_is_followed():
    draw = "print(torch.rand(3, device='tilewright').tolist())"
    code = f"import torch; torch.manual_seed(5); import tilewright.torch; {draw}"
    torch.manual_seed(5)
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True) == f"{torch.rand(3, device=DEVICE).tolist()}\n"
    )


def test_f64_draws_have_53_bits():
    whole = torch.rand(200, dtype=torch.float64, device=DEVICE).cpu() * 2**53
    shares = (whole.long()[:, None] >> torch.arange(53) & 1).double().mean(0)
    assert torch.equal(whole, whole.floor()) and (shares - 0.5).abs().max() < 0.15
