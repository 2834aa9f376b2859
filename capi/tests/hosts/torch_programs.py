"""Figures, limits, cuDNN, snapshots, streams, other GPUs and other processes."""

import ctypes
import gc
import os
import pickle
import threading

import cudamem
import support
import torch
from support import GIB, MIB, controlled, need, need_kernels, ours_alone, plug_torch, raises, raw
from torch import cuda, nn


@controlled
def figures_follow_the_tensors():
    plug_torch()
    assert cuda.memory_allocated() == cuda.memory_reserved() == 0
    small, large, _empty = raw(1000), raw(64 * MIB), raw(0)
    assert cuda.memory_allocated() == 64 * MIB + 1024
    stats = cuda.memory_stats()
    assert stats["requested_bytes.all.current"] == 64 * MIB + 1000
    assert stats["allocation.small_pool.current"] == stats["allocation.large_pool.current"] == 1
    assert stats["segment.all.current"] >= 1
    del large
    assert (cuda.memory_allocated(), cuda.max_memory_allocated()) == (1024, 64 * MIB + 1024)
    assert torch.accelerator.memory_allocated() == 1024
    assert cuda.memory_reserved() >= 64 * MIB
    assert "Allocated memory" in cuda.memory_summary()
    cuda.empty_cache()
    assert cuda.memory_reserved() == 2 * MIB < cuda.max_memory_reserved()
    cuda.reset_peak_memory_stats()
    assert (cuda.max_memory_allocated(), cuda.max_memory_reserved()) == (1024, 2 * MIB)
    cuda.reset_accumulated_memory_stats()
    assert cuda.memory_stats()["allocated_bytes.all.freed"] == 0
    del small
    pointer = cuda.caching_allocator_alloc(512)
    assert cuda.memory_allocated() == 512
    cuda.caching_allocator_delete(pointer)
    with raises(RuntimeError, "invalid device pointer"):
        cuda.caching_allocator_delete(pointer)


@controlled
def threads_keep_the_figures_exact():
    plug_torch()

    def churn(seed):
        with cuda.stream(cuda.Stream()):
            kept = [None] * 7
            for step in range(2000):
                kept[step % 7] = raw((seed + step * 7919) % 3000 * 1000 + 1)

    threads = [threading.Thread(target=churn, args=(seed,)) for seed in range(8)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert cuda.memory_stats()["allocation.all.freed"] == 16000
    cuda.empty_cache()
    assert cuda.memory_allocated() == cuda.memory_reserved() == 0


@controlled
def running_out_raises_what_trainers_look_for():
    plug_torch(GIB)
    seen = []
    torch._C._cuda_attach_out_of_memory_observer(lambda *facts: seen.append(facts))
    with raises(torch.OutOfMemoryError, "^CUDA out of memory. Tried to allocate 2.00 GiB"):
        raw(2 * GIB)
    assert cuda.memory_stats()["num_ooms"] == 1 and seen[0][:2] == (0, 2 * GIB)
    with raises(torch.OutOfMemoryError, "more than 1EB"):
        raw(1 << 61)
    assert raw(GIB // 2).is_cuda


@controlled
def accelerate_lowers_the_batch_size():
    need("accelerate")
    plug_torch(GIB)
    from accelerate.utils import find_executable_batch_size

    @find_executable_batch_size(starting_batch_size=4000)
    def train(batch):
        return len(raw((batch, MIB)))

    assert 400 < train() <= 1024


@controlled
def the_fraction_limits_and_can_be_raised_again():
    plug_torch()
    share = GIB / cuda.mem_get_info()[1]
    raw(2 * GIB)
    cuda.empty_cache()
    cuda.set_per_process_memory_fraction(share)
    assert abs(cuda.get_per_process_memory_fraction() - share) < 1e-9
    kept = raw(GIB // 2)
    with raises(torch.OutOfMemoryError, "1024.00 MiB allowed|1.00 GiB allowed"):
        raw(GIB * 3 // 4)
    cuda.set_per_process_memory_fraction(1.0)
    assert len(raw(2 * GIB)) > len(kept)


@controlled
def the_fraction_of_the_environment_limits():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "per_process_memory_fraction:0.01"
    plug_torch()
    with raises(torch.OutOfMemoryError, "allowed"):
        raw(cuda.mem_get_info()[1] // 50)


@ours_alone
def a_fraction_stays_within_the_size_limit_and_takes_back_the_cache():
    plug_torch(GIB)
    cuda.set_per_process_memory_fraction(0.9)
    with raises(torch.OutOfMemoryError, "size limit"):
        raw(2 * GIB)
    raw(GIB // 2)
    cuda.set_per_process_memory_fraction(0.0)
    with raises(torch.OutOfMemoryError, "size limit"):
        raw(GIB // 2)


@controlled
def small_survivors_leave_room():
    plug_torch(8 * GIB)
    activations, statistics = zip(*((raw(24 * MIB), raw(1024)) for _ in range(300)), strict=True)
    del activations
    assert raw(2 * GIB).is_cuda and len(statistics) == 300


@controlled
def cudnn_benchmarks():
    need_kernels()
    plug_torch(4 * GIB)
    torch.backends.cudnn.benchmark = True
    layer = nn.Conv2d(3, 16, 3).cuda()
    layer(torch.ones(8, 3, 64, 64, device="cuda")).sum().backward()
    assert torch.allclose(layer.weight.grad, torch.tensor(8.0 * 62 * 62).cuda(), rtol=1e-2)


@controlled
def cudnn_takes_a_smaller_workspace():
    need_kernels()
    plug_torch(4 * GIB)
    layer = nn.Conv2d(128, 128, 3, padding=1, bias=False).cuda().half()
    images = torch.ones(64, 128, 128, 128, dtype=torch.half, device="cuda")
    # That leaves room for the output, but not for a transposed copy of the input.
    _ballast = raw(4 * GIB - 640 * MIB)
    with torch.no_grad():
        assert abs(layer(images)[0, 0, 5, 5].item() - layer.weight[0].float().sum().item()) < 0.05


@controlled
def lightning_trains():
    need_kernels()
    need("lightning")
    plug_torch()
    import lightning
    from lightning.pytorch.plugins.environments import LightningEnvironment

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.losses = nn.Conv2d(3, 4, 3), []

        def training_step(self, batch):
            loss = self.layer(batch).square().mean()
            self.losses.append(loss.item())
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    quiet = dict(logger=False, enable_checkpointing=False, enable_progress_bar=False)
    # Looking for a cluster would start MPI.
    alone = LightningEnvironment()
    trainer = lightning.Trainer(devices=1, max_epochs=1, benchmark=True, plugins=[alone], **quiet)
    trainer.fit(model := Model(), torch.utils.data.DataLoader(torch.ones(8, 3, 16, 16), 2))
    assert trainer.strategy.root_device.type == "cuda" and model.losses[-1] < model.losses[0]


@controlled
def transformers_places_a_model():
    need_kernels()
    need("transformers")
    plug_torch()
    from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

    GPT2LMHeadModel(GPT2Config(n_layer=2, n_head=2, n_embd=64)).save_pretrained("model")
    model = AutoModelForCausalLM.from_pretrained("model", device_map="auto")
    tokens = model.generate(torch.tensor([[1, 2]]).cuda(), min_new_tokens=4, max_new_tokens=4)
    assert model.device.type == "cuda" and tokens.shape == (1, 6)


def check_history(snapshot):
    """Goes back through the events as the viewer does: it needs a segment around each block."""
    edges, blocks = set(), {}

    def is_held(address, size):
        """None if only a part is."""
        if not any(address < edge < address + size for edge in edges):
            return sum(edge <= address for edge in edges) % 2 == 1

    for segment in snapshot["segments"]:
        edges ^= {segment["address"], segment["address"] + segment["total_size"]}
        assert sum(block["size"] for block in segment["blocks"]) == segment["total_size"]
        active = [block for block in segment["blocks"] if block["state"] == "active_allocated"]
        blocks |= {block["address"]: block["requested_size"] for block in active}
    for event in reversed(snapshot["device_traces"][0]):
        action, address, size = event["action"], event.get("addr"), event["size"]
        if action == "alloc":
            assert blocks.pop(address) == size
        elif action == "free_completed":
            blocks[address] = size
        elif action.startswith("segment_"):
            assert is_held(address, size) is (action in ("segment_alloc", "segment_map")), event
            edges ^= {address, address + size}
        assert all(is_held(*block) for block in blocks.items()), event
    assert not edges and not blocks


@controlled
def a_snapshot_has_the_history_and_the_stacks():
    plug_torch(256 * MIB)
    cuda.memory._record_memory_history(stacks="python")
    kept = [raw(size) for size in (1000, 40 * MIB, 30 * MIB, 40 * MIB, 30 * MIB, 40 * MIB)]
    del kept[1::2]
    # Our pool moves idle memory for this.
    kept.append(raw(150 * MIB))
    del kept[1:]
    with cuda.use_mem_pool(pool := cuda.MemPool()):
        raw(4 * MIB), raw(100)
    del pool
    with raises(torch.OutOfMemoryError, "out of memory"):
        raw(GIB)
    cuda.empty_cache()
    cuda.memory._dump_snapshot("snapshot")
    with open("snapshot", "rb") as file:
        snapshot = pickle.load(file)
    check_history(snapshot)
    events = snapshot["device_traces"][0]
    assert {"alloc", "free_requested", "oom"} <= {event["action"] for event in events}
    assert events[0]["time_us"] <= events[-1]["time_us"]
    (live,) = (b for s in snapshot["segments"] for b in s["blocks"] if b["state"] != "inactive")
    assert live["frames"][0]["name"] == "raw"
    from torch.cuda import _memory_viz as viewer

    assert all(show(snapshot) for show in (viewer.segsum, viewer.trace, viewer.trace_plot))
    cuda.memory._record_memory_history(None)
    assert not cuda.memory._snapshot()["device_traces"][0]


@controlled
def the_profiler_sees_allocations():
    plug_torch()
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profile:
        _kept = raw(4096)
    assert max(event.device_memory_usage for event in profile.events()) == 4096


def reuse_follows(side):
    """Frees a tensor that `side` has yet to read, and overwrites what takes its place."""
    tensor = torch.full((40 * MIB,), 1, dtype=torch.uint8).to("cuda:0")
    seen = torch.zeros(40 * MIB, dtype=torch.uint8).to(side.device)
    with cuda.stream(side):
        support.hold_back()
        runtime = ctypes.CDLL(None)
        pointers = (seen.data_ptr(), tensor.data_ptr(), len(seen))
        stream = ctypes.c_void_p(side.cuda_stream)
        assert not runtime.cudaMemcpyAsync(*map(ctypes.c_size_t, pointers), 3, stream)
    tensor.record_stream(side)
    del tensor
    _later = torch.full((40 * MIB,), 2, dtype=torch.uint8).to("cuda:0")
    cuda.synchronize(side.device)
    assert seen.cpu().eq(1).all()


@controlled
def a_free_follows_a_recorded_stream():
    plug_torch(100 * MIB)
    reuse_follows(cuda.Stream())


def need_two_gpus():
    if torch._C._cuda_getDeviceCount() < 2:
        raise support.Skip("it needs two GPUs")


@controlled
def a_free_follows_the_stream_of_another_gpu():
    plug_torch(60 * MIB)
    need_two_gpus()
    for tensor, other in ((raw(8, 0), 1), (raw(8, 1), 0)):
        tensor.to(other)
    reuse_follows(cuda.Stream(1))
    # PyTorch's own allocator takes each GPU's default stream for the same one.
    if support.IS_OURS:
        reuse_follows(cuda.default_stream(1))


def copy_between_gpus():
    plug_torch()
    need_two_gpus()
    values = torch.arange(1 << 20)
    assert values.to("cuda:0").to("cuda:1").to("cuda:0").cpu().equal(values)
    gc.collect()
    assert cuda.max_memory_allocated(1) == values.nbytes


@controlled
def peers_copy():
    copy_between_gpus()


@controlled
def gpus_that_are_no_peers_copy():
    os.environ["WITHOUT_PEERS"] = "1"
    copy_between_gpus()


def add_one(tensor):
    tensor += 1
    cuda.synchronize()


@controlled
def a_shareable_tensor_reaches_a_child():
    need_kernels()
    plug_torch()
    with cudamem.shareable():
        _first, tensor = raw(1000), torch.zeros(4, device="cuda")
    child = torch.multiprocessing.get_context("spawn").Process(target=add_one, args=(tensor,))
    child.start()
    child.join()
    assert tensor.tolist() == [1] * 4


@ours_alone
def sending_another_tensor_names_the_way_round():
    plug_torch()
    with raises(RuntimeError, r"cudamem\.shareable\(\)"):
        torch.multiprocessing.reductions.reduce_tensor(raw(8))
    with cudamem.shareable():
        tensor = raw(8 * MIB)
    assert cuda.memory_reserved() == cudamem.statistics().held + 8 * MIB
    del tensor
    cuda.empty_cache()
    assert cuda.memory_reserved() == 0


@ours_alone
def tensors_sleep_and_wake():
    cudamem.configure(slack=0.05)
    plug_torch()
    values = torch.arange(1 << 20)
    tensor = values.cuda()
    with cuda.use_mem_pool(pool := cuda.MemPool()):
        raw(8)
    cudamem.suspend()
    assert cuda.memory_reserved() == 0
    with cuda.use_mem_pool(pool), raises(RuntimeError, "suspended"):
        raw(8)
    with raises(RuntimeError, "suspended"):
        raw(8)
    cudamem.resume()
    assert tensor.cpu().equal(values)
