"""What the programs share."""

import importlib.util
import os
import unittest

import cudamem

MIB, GIB = 1 << 20, 1 << 30
IS_SIMULATED = os.environ.get("CUDAMEM_DRIVER") == "sim"
# False in a control run.
IS_OURS = True

raises = unittest.TestCase().assertRaisesRegex


class Skip(Exception):
    pass


def controlled(program):
    """Marks a program that must pass on the host's own allocator too."""
    program.sides = (True, False)
    return program


def ours_alone(program):
    program.sides = (True,)
    return program


def need_kernels():
    if IS_SIMULATED:
        raise Skip("the simulator runs no kernel of the host's")


def need(package):
    if not importlib.util.find_spec(package):
        raise Skip(f"{package} is not installed")


def plug_torch(limit=0):
    import torch

    if IS_OURS:
        if limit:
            cudamem.configure(size_limit=limit)
        cudamem.use_in_torch()
        assert torch.cuda.get_allocator_backend() == "cudamem"
    elif limit:
        torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])


def plug_cupy(limit=0):
    if IS_SIMULATED:
        raise Skip("CuPy has the CUDA runtime linked in, so the simulator cannot replace it")
    import cupy

    if IS_OURS:
        cudamem.configure(size_limit=limit)
        cudamem.use_in_cupy()
    else:
        cupy.get_default_memory_pool().set_limit(size=limit)
    return cupy


def raw(size, device="cuda"):
    import torch

    return torch.empty(size, dtype=torch.uint8, device=device)


def hold_back():
    """Keeps the current stream busy for about 0.1 s. The simulator runs all work late anyway."""
    import torch

    torch.cuda._sleep(200_000_000)
