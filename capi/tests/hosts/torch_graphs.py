"""Graphs, `torch.compile` and `MemPool`."""

import copy
import gc

import support
import torch
from support import GIB, MIB, controlled, need_kernels, plug_torch, raises, raw
from torch import cuda, nn


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64)).cuda()


def train(model, steps=5):
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.1), []
    for step in range(steps):
        loss = model(torch.full((8, 64), step / 4, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return torch.tensor(losses)


def nodes_of_trees():
    from torch._inductor import cudagraph_trees

    torch._inductor.config.triton.slow_path_cudagraph_asserts = True
    return cudagraph_trees.get_container(0)


@controlled
def reduce_overhead_trains():
    need_kernels()
    plug_torch()
    trees, model = nodes_of_trees(), network()
    compiled = torch.compile(copy.deepcopy(model), mode="reduce-overhead")
    assert torch.allclose(train(compiled), train(model), rtol=1e-3)
    assert trees.tree_manager.new_graph_id().id >= 2


@controlled
def a_tree_of_graphs_returns_to_a_checkpoint():
    """The second branch is recorded after a replay of the trunk, whose result is live."""
    plug_torch()
    trees = nodes_of_trees()
    from torch._inductor.cudagraph_trees import cudagraphify_impl

    values = torch.arange(1 << 20)
    sources = [values.cuda(), values.cuda()]

    def graphed(source):
        def copy_twice(inputs):
            return [source.clone().clone()]

        options = dict(device_index=0, is_backward=False, is_inference=False, stack_traces=[None])
        return cudagraphify_impl(copy_twice, [], (), **options)

    trunk, left, right = graphed(sources[0]), graphed(sources[1]), graphed(sources[1])
    for step, branch in enumerate([left] * 3 + [right] * 3 + [left, right]):
        torch.compiler.cudagraph_mark_step_begin()
        sources[0].copy_(values + step), sources[1].copy_(values - step)
        (middle,), (end,) = trunk([]), branch([])
        assert middle.cpu().equal(values + step) and end.cpu().equal(values - step)
        del middle, end
    assert trees.tree_manager.debug_checkpointing_counter > 0


@controlled
def graphed_callables_train():
    need_kernels()
    plug_torch()
    model = network()
    sample = (torch.ones(8, 64, device="cuda"),)
    graphed = cuda.make_graphed_callables(copy.deepcopy(model), sample)
    assert torch.allclose(train(graphed), train(model), rtol=1e-3)


@controlled
def a_graph_keeps_its_memory_until_it_is_gone():
    plug_torch()
    source, graph = raw(32 * MIB), cuda.CUDAGraph()
    with cuda.graph(graph):
        result = source.clone().clone().clone().clone()
    cuda.empty_cache()
    assert cuda.memory_reserved() < 4 * 32 * MIB
    bystanders = [torch.full((32 * MIB,), 7, dtype=torch.uint8).cuda() for _ in range(2)]
    source.copy_(torch.full((32 * MIB,), 3, dtype=torch.uint8))
    graph.replay()
    assert all(tensor.cpu().eq(7).all() for tensor in bystanders)
    del graph, bystanders, source
    gc.collect()
    cuda.empty_cache()
    assert result.cpu().eq(3).all()
    del result
    cuda.empty_cache()
    assert cuda.memory_reserved() <= 2 * MIB


@controlled
def graphs_share_a_pool():
    plug_torch()
    source, pool, graphs = raw(64 * MIB), cuda.graph_pool_handle(), []
    for _ in range(8):
        with cuda.graph(graph := cuda.CUDAGraph(), pool):
            source.copy_(source.clone())
        graphs.append(graph)
    [graph.replay() for graph in graphs]
    assert cuda.max_memory_reserved() < 3 * 64 * MIB


@controlled
def a_capture_forks_and_records_its_streams():
    plug_torch()
    source, side, graph = torch.arange(MIB).cuda(), cuda.Stream(), cuda.CUDAGraph()
    with cuda.graph(graph):
        temporary = source.clone()
        side.wait_stream(cuda.current_stream())
        with cuda.stream(side):
            result = temporary.clone()
        temporary.record_stream(side)
        address = temporary.data_ptr()
        del temporary
        assert torch.empty_like(source).data_ptr() != address
        cuda.current_stream().wait_stream(side)
    graph.replay()
    assert result.cpu().equal(torch.arange(MIB))


@controlled
def a_capture_begins_on_a_stream_that_has_just_freed_memory():
    plug_torch()
    with cuda.stream(cuda.Stream()):
        source, graph = torch.arange(8 * MIB).cuda(), cuda.CUDAGraph()
        support.hold_back()
        [source.clone() for _ in range(12)]
        graph.capture_begin()
        result = source.clone()
        graph.capture_end()
        graph.replay()
        assert result.cpu().equal(torch.arange(8 * MIB))


@controlled
def a_shortage_takes_back_the_memory_of_graphs_that_are_gone():
    plug_torch(GIB)
    source = raw(MIB)
    with cuda.graph(graph := cuda.CUDAGraph()):
        raw(700 * MIB)[:MIB].copy_(source)
        with raises(torch.OutOfMemoryError, "out of memory"):
            raw(2 * GIB)
    graph.replay()
    with raises(torch.OutOfMemoryError, "out of memory"):
        raw(700 * MIB)
    del graph
    assert raw(700 * MIB).is_cuda


@controlled
def a_mem_pool_keeps_its_memory_apart():
    plug_torch()
    pool = cuda.MemPool()
    with cuda.use_mem_pool(pool):
        assert pool.use_count() == 2
        address = raw(32 * MIB).data_ptr()
        assert raw(32 * MIB).data_ptr() == address
    assert pool.use_count() == 1
    cuda.empty_cache()
    assert raw(32 * MIB).data_ptr() != address
    assert [(it["address"], it["total_size"]) for it in pool.snapshot()] == [(address, 32 * MIB)]
    del pool
    cuda.empty_cache()
    assert cuda.memory_reserved() == 0


@controlled
def a_mem_pool_can_help_out_and_keep_segments_whole():
    plug_torch(100 * MIB)
    helper, whole = cuda.MemPool(use_on_oom=True), cuda.MemPool(no_split=True)
    with cuda.use_mem_pool(helper):
        address = raw(60 * MIB).data_ptr()
    assert raw(60 * MIB).data_ptr() == address
    with cuda.use_mem_pool(whole):
        raw(12 * MIB)
        _both = raw(4 * MIB), raw(4 * MIB)
    assert [len(segment["blocks"]) for segment in whole.snapshot()] == [1, 1]
