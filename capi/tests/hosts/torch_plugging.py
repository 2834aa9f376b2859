"""Plugging in late, twice, with no compiler, and in several processes at once."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import cudamem
import torch
from support import MIB, ours_alone, raises, raw
from torch import cuda


@ours_alone
def plugging_in_starts_no_driver_and_can_be_repeated():
    cudamem.use_in_torch()
    assert not cuda.is_initialized()
    if not (child := os.fork()):
        os._exit(raw(8).device.index)
    assert os.waitpid(child, 0)[1] == 0
    tensor = raw(MIB)
    cudamem.use_in_torch()
    assert cudamem.statistics().used == len(tensor)


@ours_alone
def plugging_in_works_until_the_first_tensor():
    cuda.set_per_process_memory_fraction(0.01)
    cudamem.use_in_torch()
    tensor = raw(MIB)
    assert cudamem.statistics().used == cuda.memory_allocated() == len(tensor)
    with raises(torch.OutOfMemoryError, "size limit"):
        raw(cuda.mem_get_info()[1] // 50)


@ours_alone
def plugging_in_later_is_refused():
    tensor = torch.arange(4).cuda()
    with raises(RuntimeError, "before the first CUDA tensor"):
        cudamem.use_in_torch()
    assert tensor.tolist() == [0, 1, 2, 3] and cuda.get_allocator_backend() == "native"


@ours_alone
def without_a_compiler_it_warns_once_and_uses_the_hooks():
    os.environ.update(CXX="no-such-compiler", TORCH_EXTENSIONS_DIR="cache")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cudamem.use_in_torch()
        cudamem.use_in_torch()
    (warning,) = caught
    assert all(word in str(warning.message) for word in ("no-such-compiler", "cudnn.benchmark"))
    assert warning.filename == __file__
    tensor = raw(MIB)
    assert cudamem.statistics().used == len(tensor)


@ours_alone
def processes_compile_at_once_and_leave_one_file():
    os.environ["TMPDIR"] = os.environ["TORCH_EXTENSIONS_DIR"] = os.path.abspath("my cache")
    os.mkdir("my cache")
    program = "import cudamem; cudamem.use_in_torch()"
    command = [sys.executable, "-Werror::RuntimeWarning", "-c", program]
    assert [run.wait() for run in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
    (cached,) = Path("my cache/cudamem").iterdir()
    os.environ["CXX"] = "no-such-compiler"
    cudamem.use_in_torch()
    assert cuda.get_allocator_backend() == "cudamem" and cached.suffix == ".so"
