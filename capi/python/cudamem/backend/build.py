"""Compiles the backend in the current folder, which has its sources and a link to the library."""

import ctypes
import os
import shlex
import shutil
import sys
from pathlib import Path

import torch
from torch.utils import cpp_extension


def cuda_headers() -> list[Path]:
    """PyTorch's wheels bring the runtime's headers, and Triton's the few that those include."""
    packages, major = Path(torch.__file__).parents[1], str(torch.version.cuda).split(".")[0]
    toolkit = [Path(cpp_extension.CUDA_HOME, "include")] if cpp_extension.CUDA_HOME else []
    folders = [
        packages / f"nvidia/cu{major}/include",
        packages / "nvidia/cuda_runtime/include",
        *toolkit,
        packages / "triton/backends/nvidia/include",
    ]
    return [folder for folder in folders if folder.is_dir()]


def main() -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")[0]
    if not shutil.which(compiler):
        sys.exit(f"the C++ compiler `{compiler}` was not found; install g++, or set CXX")
    if not cpp_extension.is_ninja_available():
        sys.exit("ninja was not found; run `pip install ninja`")
    # The loader writes paths into shell commands, so it gets only names of ours.
    headers = []
    for number, folder in enumerate(cuda_headers()):
        Path(f"cuda{number}").symlink_to(folder)
        headers.append(f"-isystem cuda{number}")
    # The loader also opens what it has built, which needs the library.
    ctypes.CDLL(os.path.abspath("libcudamem.so"))
    cpp_extension.load(
        "cudamem_backend",
        ["backend.cpp"],
        extra_cflags=["-O2", "-I.", *headers],
        extra_ldflags=["-L.", "-lcudamem", "-lc10_cuda", "-ltorch_cuda"],
        build_directory=os.getcwd(),
        with_cuda=False,
        is_python_module=False,
    )


if __name__ == "__main__":
    main()
