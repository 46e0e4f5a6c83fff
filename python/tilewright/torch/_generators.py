"""A `torch.Generator` seeds each draw that it is given to."""

import torch
from torch import Generator

from ._table import NAME, untraced


@untraced
def next_seed(generator: Generator | None) -> int:
    """Moves the generator on, or else the device's own random numbers."""
    if generator is None or generator.device.type != NAME:
        device = generator.device if generator else NAME
        return int(torch.randint(2**63 - 1, (), generator=generator, device=device))
    # It is a generator of the CPU in all but name, for which the CPU's kernels refuse it.
    twin = Generator().set_state(generator.get_state())
    seed = next_seed(twin)
    generator.set_state(twin.get_state())
    return seed
