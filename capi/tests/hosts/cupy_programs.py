"""CuPy's captures, and its way of running out of memory."""

import gc

import cudamem
import torch
from support import GIB, MIB, controlled, ours_alone, plug_cupy, plug_torch, raises, raw


def allocate_in_a_capture(non_blocking):
    cupy = plug_cupy()
    values = cupy.arange(1000)
    # The kernels are compiled before the capture.
    ((values + 1) * 2).sum()
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=non_blocking) as stream:
        side = cupy.cuda.Stream(non_blocking=True)
        stream.begin_capture()
        plus_one = values + 1
        side.wait_event(stream.record())
        with side:
            doubled = plus_one * 2
        stream.wait_event(side.record())
        total = doubled.sum()
        graph = stream.end_capture()
        for offset in (0, 10):
            values += offset
            graph.launch()
            assert int(total) == 1001 * 1000 + 2000 * offset


@controlled
def a_capture_allocates():
    allocate_in_a_capture(non_blocking=True)


@controlled
def a_capture_of_a_blocking_stream_allocates():
    allocate_in_a_capture(non_blocking=False)


@controlled
def running_out_raises_cupys_own_error():
    cupy = plug_cupy(GIB)
    with raises(cupy.cuda.memory.OutOfMemoryError, "Out of memory allocating 2,147,483,648 bytes"):
        cupy.empty(2 * GIB, cupy.uint8)
    assert cupy.empty(0).size == 0 and int(cupy.ones(8).sum()) == 8


@controlled
def garbage_is_collected_before_a_refusal():
    cupy = plug_cupy(GIB)
    gc.disable()
    cycle = [cupy.empty(700 * MIB, cupy.uint8)]
    cycle.append(cycle)
    del cycle
    assert cupy.empty(700 * MIB, cupy.uint8).data.ptr


@ours_alone
def other_failures_raise_too():
    cupy = plug_cupy()
    cudamem.suspend()
    with raises(RuntimeError, "suspended"):
        cupy.empty(8)


@ours_alone
def cupy_gets_what_pytorch_has_freed():
    cupy = plug_cupy(GIB)
    plug_torch()
    with torch.cuda.use_mem_pool(torch.cuda.MemPool()):
        kept = raw(700 * MIB)
    del kept
    array = cupy.empty(700 * MIB, cupy.uint8)
    assert torch.cuda.memory_allocated() == 0 and torch.cuda.memory_reserved() >= array.size
