"""`upload`, `download` and `load_safetensors`, which work with any allocator."""

import os
import threading
import time

import cudamem
import numpy
import safetensors.torch
import support
import torch
from support import MIB, controlled, need_kernels, ours_alone, plug_cupy, plug_torch, raises, raw
from torch import cuda


@controlled
def tensors_go_up_and_down():
    plug_torch()
    large = torch.arange(5 * MIB + 3)
    odd = (large[1:], large[::2], large[:12].view(3, 4).t(), large[:1].expand(5), large[7])
    others = (torch.empty(0, 3), torch.tensor([1j]).conj(), torch.ones(3, requires_grad=True))
    for tensor in (large, *odd, *others, large.bfloat16(), large > 9, large.pin_memory()):
        on_gpu = cudamem.upload(tensor)
        assert on_gpu.is_cuda and on_gpu.cpu().equal(tensor)
        assert cudamem.download(on_gpu).equal(tensor)
    array = numpy.zeros((2, len(large)), numpy.int64).T[:, 1]
    assert (
        cudamem.download(cudamem.upload(large.numpy(), raw(large.nbytes).view(large.dtype)), array)
        is array
    )
    assert (array == large.numpy()).all()


@ours_alone
def strided_tensors_on_the_gpu_work_too():
    need_kernels()
    plug_torch()
    values, grid = torch.arange(12.0).view(3, 4), torch.zeros(4, 6, device="cuda")
    cudamem.upload(values, grid[:, ::2].t())
    assert cudamem.download(grid[:, ::2].t()).equal(values) and not grid[:, 1::2].any()


@ours_alone
def arrays_go_up_and_down():
    cupy = plug_cupy()
    large = numpy.arange(5 * MIB + 3)
    for array in (large, large[::2], large[:12].reshape(3, 4).T, numpy.array(7), large[:0]):
        on_gpu = cudamem.upload(array)
        assert isinstance(on_gpu, cupy.ndarray) and numpy.array_equal(on_gpu.get(), array)
        assert numpy.array_equal(cudamem.download(on_gpu.T), array.T)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with cuda.stream(cuda.ExternalStream(stream.ptr)):
            support.hold_back()
        out = cupy.zeros((2, 3), large.dtype)
        cudamem.upload(large[:2], out[:, 1])
        assert cudamem.download(out).tolist() == [[0, 0, 0], [0, 1, 0]]


@ours_alone
def transfers_follow_the_current_stream():
    plug_torch()
    ones, twos = torch.ones(8 * MIB), torch.full((8 * MIB,), 2.0)
    source, target = ones.cuda(), twos.cuda()
    cudamem.download(source)
    with cuda.stream(cuda.Stream()):
        support.hold_back()
        target.copy_(source)
        assert cudamem.download(target).equal(ones)
        support.hold_back()
        target.copy_(source)
        cudamem.upload(twos, target)
        assert target.cpu().equal(twos)


@ours_alone
def other_threads_run_during_a_transfer():
    need_kernels()
    tensor, ticks, done = raw(MIB), [], threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(time.monotonic())

    cudamem.download(tensor)
    threading.Thread(target=tick).start()
    support.hold_back()
    start = time.monotonic()
    cudamem.download(tensor)
    end = time.monotonic()
    done.set()
    assert any(start + 0.02 < moment < end - 0.02 for moment in ticks)


@ours_alone
def wrong_arguments_name_the_cause():
    plug_torch()
    host, gpu, freed = torch.zeros(4), torch.ones(4).cuda(), raw(4).view(torch.float32)
    freed.untyped_storage().resize_(0)
    frozen = numpy.zeros(4, numpy.float32)
    frozen.flags.writeable = False
    for error, words, call, arguments in (
        (ValueError, "shape", cudamem.upload, (host[:3], gpu)),
        (TypeError, "type int32", cudamem.upload, (host.int(), gpu)),
        (TypeError, ">f4", cudamem.upload, (numpy.zeros(4, ">f4"), gpu)),
        (TypeError, "not a list", cudamem.upload, ([1],)),
        (TypeError, "objects", cudamem.upload, (numpy.array([None]),)),
        (TypeError, "sparse", cudamem.upload, (host.to_sparse(),)),
        (ValueError, "meta", cudamem.upload, (host.to("meta"),)),
        (ValueError, "on a GPU already", cudamem.upload, (gpu,)),
        (ValueError, "out is in host memory", cudamem.upload, (host, host)),
        (ValueError, "host memory already", cudamem.download, (host,)),
        (ValueError, "out is on a GPU", cudamem.download, (gpu, gpu)),
        (ValueError, "read-only", cudamem.download, (gpu, frozen)),
        (ValueError, "freed", cudamem.download, (freed,)),
    ):
        with raises(error, words):
            call(*arguments)
    with raises(ValueError, "CUDA GPU"):
        cudamem.upload(host, device="cpu")
    with cuda.graph(cuda.CUDAGraph()):
        gpu.clone()
        with raises(RuntimeError, "captur"):
            cudamem.upload(host, gpu)
    cudamem.suspend()
    with raises(RuntimeError, "suspended"):
        cudamem.download(gpu)
    cudamem.resume()
    assert gpu.tolist() == [1] * 4


@ours_alone
def a_load_is_ordered_with_each_kind_of_stream():
    plug_torch()
    saved = {str(number): torch.full((MIB,), number) for number in range(5)}
    safetensors.torch.save_file(saved, "model.safetensors")
    per_thread = cuda.ExternalStream(2)
    for stream in (cuda.default_stream(), cuda.Stream(), per_thread):
        with cuda.stream(stream):
            earlier = torch.full((MIB,), -1).cuda()
            support.hold_back()
            # The loaded tensors take the place of these, whose copies are still queued.
            [earlier.clone() for _ in saved]
            loaded = cudamem.load_safetensors("model.safetensors")
            assert all(tensor.cpu().equal(saved[name]) for name, tensor in loaded.items())


@controlled
def a_safetensors_file_loads():
    plug_torch()
    saved = {
        "large": torch.randn(3000, 3001).bfloat16(),
        "mask": torch.tensor([True, False, True]),
        "scalar": torch.tensor(7),
        "empty": torch.zeros(0, 4),
        "naïve": torch.randn(5).to(torch.float8_e4m3fn),
    }
    safetensors.torch.save_file(saved, "model.safetensors", {"format": "pt"})
    for device in (0, "cuda", torch.device("cuda:0"), None):
        loaded = cudamem.load_safetensors("model.safetensors", device)
        assert loaded.keys() == saved.keys()
        for name, tensor in loaded.items():
            assert tensor.is_cuda and tensor.dtype == saved[name].dtype
            assert tensor.cpu().float().equal(saved[name].float())
    os.truncate("model.safetensors", 10 * MIB)
    with raises(ValueError, "model.safetensors: it is cut short"):
        cudamem.load_safetensors("model.safetensors", 0)
    with raises(ValueError, "no regular file"):
        cudamem.load_safetensors(".", 0)
    with raises(FileNotFoundError, "missing"):
        cudamem.load_safetensors("missing", 0)
