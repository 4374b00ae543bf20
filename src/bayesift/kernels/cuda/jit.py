"""How a function is compiled for the GPU."""

from typing import cast

from numba import config, cuda

from bayesift.kernels.jit import Function

intrinsics = cuda
if config.ENABLE_CUDASIM:  # There, `cuda.local` and its like exist only in a kernel's own module.
    intrinsics = cuda.simulator.kernelapi.FakeCUDAModule((1, 1, 1), (1, 1, 1), 0)


def on_device(function: Function) -> Function:
    """Compile a function into each caller, where constant arguments unroll its loops."""
    if config.ENABLE_CUDASIM:  # The simulator runs plain Python, and has no `forceinline`.
        return function
    return cast(Function, cuda.jit(device=True, forceinline=True)(function))
