"""CuPy on cudamem: reuse, order across streams, a graph, and failures as exceptions."""

import time

import cudamem
import cupy

LIMIT = 64 << 20
# More than half of the limit, so that two such arrays cannot both be held.
COUNT = 10 << 20

fill_late = cupy.RawKernel(
    """extern "C" __global__ void fill_late(int* values, int count, int value, long long cycles) {
        for (long long start = clock64(); clock64() - start < cycles;) {}
        for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = value;
    }""",
    "fill_late",
)


def filled(value: int, cycles: int) -> cupy.ndarray:
    array = cupy.empty(COUNT, cupy.int32)
    arguments = (array, cupy.int32(COUNT), cupy.int32(value), cupy.int64(cycles))
    fill_late((1,), (1024,), arguments)
    return array


def a_block_changes_streams_in_order() -> None:
    slow, fast = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    with slow:
        address = filled(1, cycles=200_000_000).data.ptr
    with fast:
        array = filled(2, cycles=0)
    cupy.cuda.Device().synchronize()
    print(f"freed {address:#x} on a busy stream, and got {array.data.ptr:#x} on another")
    assert array.data.ptr == address
    assert (array.get() == 2).all()


def the_limit_raises() -> None:
    try:
        cupy.empty(LIMIT + 1, cupy.uint8)
    except MemoryError as error:
        print("past the limit:", error)
    else:
        raise AssertionError("the limit was passed")


def a_graph_allocates() -> None:
    values = cupy.arange(4)
    # The kernels are compiled before the capture.
    (values + 1) * 2
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        result = (values + 1) * 2
        graph = stream.end_capture()
        values += 10
        graph.launch()
        assert result.tolist() == [22, 24, 26, 28]


def wait_until_unused() -> None:
    """The driver lets go of a graph's memory on a thread of its own."""
    deadline = time.monotonic() + 5
    while cudamem.statistics().used and time.monotonic() < deadline:
        time.sleep(0.001)


def main() -> None:
    cudamem.configure(size_limit=LIMIT)
    cudamem.use_in_cupy()
    a_block_changes_streams_in_order()
    the_limit_raises()
    a_graph_allocates()
    wait_until_unused()
    print(cudamem.statistics())
    assert cudamem.statistics().used == 0
    assert cupy.get_default_memory_pool().total_bytes() == 0


if __name__ == "__main__":
    main()
