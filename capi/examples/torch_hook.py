"""PyTorch on cudamem: `record_stream`, `empty_cache`, a graph, and failures as exceptions."""

import cudamem
import torch

LIMIT = 64 << 20
# More than half of the limit, so that two such tensors cannot both be held.
COUNT = 10 << 20


def a_free_follows_a_recorded_stream() -> None:
    side = torch.cuda.Stream()
    tensor = torch.zeros(COUNT, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000_000)
        tensor.fill_(1)
    tensor.record_stream(side)
    address = tensor.data_ptr()
    del tensor
    tensor = torch.full((COUNT,), 2.0, device="cuda")
    torch.cuda.synchronize()
    print(f"freed {address:#x} while a side stream used it, and got {tensor.data_ptr():#x}")
    assert tensor.data_ptr() == address
    assert (tensor.cpu() == 2).all()


def the_limit_raises() -> None:
    try:
        torch.empty(LIMIT, device="cuda")
    except RuntimeError as error:
        print("past the limit:", error)
        assert "size limit" in str(error)
    else:
        raise AssertionError("the limit was passed")


def a_graph_allocates() -> None:
    values, graph = torch.arange(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = (values + 1) * 2
    bystander = torch.full_like(values, 7)
    values += 10
    graph.replay()
    assert result.tolist() == [22, 24, 26, 28]
    assert bystander.tolist() == [7] * 4


def main() -> None:
    cudamem.configure(size_limit=LIMIT)
    cudamem.use_in_torch()
    a_free_follows_a_recorded_stream()
    assert cudamem.statistics().held > 0
    torch.cuda.empty_cache()
    print("after empty_cache:", cudamem.statistics())
    assert cudamem.statistics().held == 0
    the_limit_raises()
    a_graph_allocates()


if __name__ == "__main__":
    main()
