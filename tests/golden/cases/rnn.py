"""The LSTM and its gradients."""

import torch
from calls import case, f16, f32, f64, noise, randn, u8


def lstm(
    x, weights, stride, _buffer, h, c, _mode, _units, _projection, layers, batch_first, _dropout, _train, both, *_
):
    return torch.lstm(x, [h, c], weights, stride == 4, layers, 0.0, False, both, batch_first)


def forward(*arguments):
    return *lstm(*arguments), None, None


def backward(x, weights, stride, buffer, h, c, _output, grad, grad_h, grad_c, *settings):
    x, h, c, *weights = leaves = [t.detach().requires_grad_() for t in (x, h, c, *weights)]
    results = zip(lstm(x, weights, stride, buffer, h, c, *settings), (grad, grad_h, grad_c), strict=True)
    grads = torch.autograd.grad(sum((result * g).sum() for result, g in results if g is not None), leaves)
    return [g if wanted else None for g, wanted in zip([*grads[:3], list(grads[3:])], settings[-1], strict=True)]


def network(dtype, steps, layers, both, batch_first, biases, given, mask):
    sequences, features, units, directions = 2, 3, 5, 1 + both
    x = noise(*((sequences, steps) if batch_first else (steps, sequences)), features, dtype=dtype)
    weights = []
    for position in range(layers * directions):
        sizes = [[features if position < directions else units * directions], [units], [], []]
        weights += [randn(4 * units, *size, dtype=dtype) / 2 for size in sizes[: 2 + 2 * biases]]
    h, c = (noise(layers * directions, sequences, units, dtype=dtype) for _ in range(2))
    head = [x, weights, 2 + 2 * biases, None, h, c]
    settings = [2, units, 0, layers, batch_first, 0.0, True, both, [], None]
    case("_cudnn_rnn", *head, *settings).reference(forward)
    results = lstm(*head, *settings)
    grads = [
        noise(*result.shape, dtype=dtype) if wanted else None for result, wanted in zip(results, given, strict=True)
    ]
    case("_cudnn_rnn_backward", *head, results[0], *grads, *settings, noise(4, dtype=u8), mask).reference(
        backward
    ).slack(4)
    return head, settings


network(f16, 6, 1, False, True, True, (True, False, False), [True, False, False, True])
network(f32, 4, 2, True, False, True, (True, True, True), [True] * 4)
network(f64, 1, 1, True, True, False, (True, False, True), [True, True, True, False])
head, settings = network(f32, 3, 3, False, True, False, (False, True, False), [False, True, True, True])
for argument, position, value in [
    ("mode", 0, 3),
    ("proj_size", 2, 2),
    ("dropout", 5, 0.5),
    ("batch_sizes", 8, [2, 2, 1]),
]:
    case("_cudnn_rnn", *head, *settings[:position], value, *settings[position + 1 :]).unsupported(argument)
case("_cudnn_rnn", head[0], head[1][:-1], *head[2:], *settings).reference(forward).fails("weight")
case("_cudnn_rnn", *head[:4], head[4][:2], head[5], *settings).reference(forward).fails("hx")


# Single steps, which the CPU has no operators for.
def lstm_cell(fed, recurrent, cell, *biases):
    admit, keep, candidate, show = (fed + recurrent + sum(biases)).chunk(4, 1)
    gates = admit.sigmoid(), keep.sigmoid(), candidate.tanh(), show.sigmoid()
    cell = gates[1] * cell + gates[0] * gates[2]
    return gates[3] * cell.tanh(), cell, torch.cat(gates, 1)


def gru_cell(fed, recurrent, hidden, fed_bias=0, recurrent_bias=0):
    new, old = (fed + fed_bias).chunk(3, 1), (recurrent + recurrent_bias).chunk(3, 1)
    reset, update = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
    candidate = (new[2] + reset * old[2]).tanh()
    return candidate + update * (hidden - candidate), torch.cat([reset, update, candidate, hidden, old[2]], 1)


def cell_gradients(cell, inputs, grads):
    return torch.func.vjp(lambda *own: cell(*own)[: len(grads)], *inputs)[1](grads)


for dtype, has_bias in ((f16, True), (f32, False)):
    for op, cell, gates in (("lstm", lstm_cell, 4), ("gru", gru_cell, 3)):
        sizes = [(2, 5 * gates)] * 2 + [(2, 5)] + [(5 * gates,)] * 2 * has_bias
        case(f"_thnn_fused_{op}_cell", *(randn(*size, dtype=dtype) for size in sizes)).reference(cell)
inputs, grads = (randn(2, 20), randn(2, 20), randn(2, 5), randn(20)), (randn(2, 5), randn(2, 5))
of_lstm = cell_gradients(lstm_cell, inputs, grads)[1:]
kept = inputs[2], *lstm_cell(*inputs)[1:]
case("_thnn_fused_lstm_cell_backward_impl", *grads, *kept, True).reference(lambda *_: of_lstm)
inputs = randn(2, 15), randn(2, 15), randn(2, 5), randn(15), randn(15)
of_gru = cell_gradients(gru_cell, inputs, grads[:1])
case("_thnn_fused_gru_cell_backward", grads[0], gru_cell(*inputs)[1], True).reference(lambda *_: of_gru)
