"""Draws by rejection have the distributions that they name."""

import pytest
import torch

import tilewright.torch  # noqa: F401

DEVICE, COUNT = "tilewright", 4000


def distance(draws, cdf):
    """Kolmogorov's, in units of which chance gives more than 2 once in a thousand."""
    values, counts = draws.cpu().double().unique(return_counts=True)
    return (counts.cumsum(0) / COUNT - cdf(values)).abs().max() * COUNT**0.5


@pytest.mark.parametrize("parameter", [0.2, 1.0, 9.5, 10.0, 47.0, 1e5])
def test_gamma_and_poisson(parameter):
    each, exact = torch.full([COUNT], parameter, device=DEVICE), torch.tensor(parameter, dtype=torch.float64)
    assert distance(torch._standard_gamma(each), lambda x: torch.special.gammainc(exact, x)) < 2
    assert distance(torch.poisson(each), lambda k: torch.special.gammaincc(k + 1, exact)) < 2


def test_dirichlet():
    draws = torch.distributions.Dirichlet(torch.tensor([1, 0.5, 2.5], device=DEVICE)).sample([COUNT])
    torch.testing.assert_close(draws.sum(1).cpu(), torch.ones(COUNT))
    assert distance(draws[:, 0], lambda x: 1 - (1 - x) ** 3) < 2


@pytest.mark.parametrize("is_compiled", [False, True])
def test_draws_follow_the_seed(is_compiled):
    draw = torch.compile(lambda x: torch.poisson(x + 1), backend=DEVICE, disable=not is_compiled)
    rates, draws = torch.full([32], 9.0, device=DEVICE), []
    for _ in range(2):
        torch.manual_seed(1)
        draws += [draw(rates).tolist(), draw(rates).tolist()]
    assert draws[0] == draws[2] != draws[1] == draws[3]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_uniform_normal_and_exponential_draws(dtype):
    x = torch.empty(COUNT // 8, 8, dtype=dtype, device=DEVICE).T
    assert distance(x.uniform_(-1, 3), lambda value: (value + 1) / 4) < 2
    assert distance(x.normal_(1, 2), lambda value: torch.special.ndtr((value - 1) / 2)) < 2
    assert distance(x.exponential_(3), lambda value: 1 - (-3 * value).exp()) < 2
    assert distance(x.random_(-5, 2**31), lambda value: (value + 6) / (2**31 + 5)) < 2


def test_compiled_dropout_draws_eagers_masks_and_new_ones_in_each_call():
    def twice(x):
        return torch.dropout(torch.dropout(x, 0.5, True) + 1, 0.25, True)

    x, draws = torch.ones(5, 9, device=DEVICE), []
    for function in (twice, torch.compile(twice, backend=DEVICE, fullgraph=True)):
        torch.manual_seed(1)
        draws.append(torch.stack([function(x) for _ in range(3)]).cpu())
    torch.testing.assert_close(*draws)
    assert len(draws[0].unique(dim=0)) == 3


def test_a_narrow_uniform_draw_stays_below_its_upper_end():
    assert torch.rand(COUNT, dtype=torch.bfloat16, device=DEVICE).max() < 1


def test_reparameterised_draws_have_the_slope_of_their_mean():
    shapes = torch.tensor([0.5, 3.0], device=DEVICE, requires_grad=True)
    (slopes,) = torch.autograd.grad(torch.distributions.Gamma(shapes, 1).rsample([COUNT]).mean(0).sum(), shapes)
    torch.testing.assert_close(slopes.cpu(), torch.ones(2), rtol=0.06, atol=0)
    (slopes,) = torch.autograd.grad(torch.distributions.Beta(*shapes).rsample([COUNT]).mean(), shapes)
    torch.testing.assert_close(slopes.cpu(), torch.tensor([3, -0.5]) / 3.5**2, rtol=0.08, atol=0)
