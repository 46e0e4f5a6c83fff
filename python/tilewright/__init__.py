"""PyTorch's operators on any GPU, from kernels written as plain Rust."""

from ._tilewright import (
    CompiledGraph,
    Error,
    SparseTensor,
    Tensor,
    __version__,
    adapters,
    call,
    compile_graph,
    device_name,
    from_torch,
    launch_count,
    manual_seed,
    operators,
    synchronize,
    use_adapter,
)

__all__ = [
    "CompiledGraph",
    "Error",
    "SparseTensor",
    "Tensor",
    "__version__",
    "adapters",
    "call",
    "compile_graph",
    "device_name",
    "from_torch",
    "launch_count",
    "manual_seed",
    "operators",
    "synchronize",
    "use_adapter",
]
