"""Times the Python module's transfers against their peers. Prints `name<TAB>milliseconds` for each.

Usage: transfers.py FILE, a safetensors file in memory
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cudamem
import fastsafetensors
import instanttensor
import safetensors.torch
import torch

PATH = sys.argv[1]


def with_instanttensor(**settings: int) -> dict[str, Any]:
    with instanttensor.safe_open(PATH, framework="pt", device=0, **settings) as file:
        return dict(file.tensors())


def with_fastsafetensors(**settings: int) -> object:
    """Its tensors share one allocation, which spares it a copy."""
    loader = fastsafetensors.SafeTensorsFileLoader(None, "cuda:0", nogds=True, **settings)
    loader.add_filenames({0: [PATH]})
    buffer = loader.copy_files_to_device(max_copy_block_size=256 << 20)
    return loader, buffer, {name: buffer.get_tensor(name) for name in loader.get_keys()}


def report(name: str, work: Callable[[], object], rounds: int = 5) -> None:
    """The median, after a round of warming up. Each round's device memory comes from the driver."""
    times = []
    for _ in range(rounds + 1):
        torch.cuda.empty_cache()
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
        if isinstance(result, tuple):
            result[1].close()
            result[0].close()
        del result
    print(f"{name}\t{statistics.median(times[1:]) * 1000:.1f}", flush=True)


def main() -> None:
    # The loaders all run on PyTorch's own allocator, and then ours runs again on the pool.
    report("load: cudamem", partial(cudamem.load_safetensors, PATH, 0))
    report("load: safetensors", partial(safetensors.torch.load_file, PATH, 0), rounds=1)
    report("load: InstantTensor", with_instanttensor)
    report("load: InstantTensor, 16 threads", partial(with_instanttensor, concurrency=16), 3)
    report("load: fastsafetensors", with_fastsafetensors, 3)
    report(
        "load: fastsafetensors, more staging",
        partial(with_fastsafetensors, bbuf_size_kb=1 << 17),
        3,
    )
    torch.cuda.empty_cache()
    cudamem.use_in_torch()
    report("load: cudamem, on its pool", partial(cudamem.load_safetensors, PATH, 0))
    tensor = torch.ones(1 << 30, dtype=torch.uint8, device="cuda")
    report("download: cudamem", partial(cudamem.download, tensor))
    report("download: Tensor.cpu", tensor.cpu, 3)


if __name__ == "__main__":
    main()
