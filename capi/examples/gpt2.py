"""Trains GPT-2 small from random weights, with cudamem and with PyTorch's own allocator.

  gpt2.py losses   checks that deterministic runs give the same losses, bit for bit
  gpt2.py time     prints the milliseconds of a step: cudamem's, a tab, and PyTorch's
  gpt2.py graphs   does the same for two of its layers, compiled in the reduce-overhead mode

A process can choose its allocator only once, so each run has a process of its own.
The two sides take turns, and the times are those of the turn with the median ratio.
"""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import product
from multiprocessing import get_context

import cudamem
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

VOCABULARY, POSITIONS, WIDTH, HEADS, LAYERS = 50257, 1024, 768, 12, 12
BATCH = 8
DEVICE = "cuda"


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before_attention = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.after_attention = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Dropout(0.1))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU("tanh"),
            nn.Linear(4 * WIDTH, WIDTH),
            nn.Dropout(0.1),
        )

    def forward(self, state: Tensor) -> Tensor:
        heads = self.before_attention(state).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
        state = state + self.after_attention(attended.transpose(1, 2).flatten(2))
        return state + self.feed_forward(state)


class Gpt2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Parameter(0.02 * torch.randn(VOCABULARY, WIDTH))
        self.positions = nn.Parameter(0.01 * torch.randn(POSITIONS, WIDTH))
        self.layers = nn.Sequential(*(Layer() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        """The loss of predicting each token from those before it."""
        given, wanted = tokens[:, :-1], tokens[:, 1:]
        state = functional.embedding(given, self.words) + self.positions[: given.shape[1]]
        logits = functional.linear(self.layers(state), self.words)
        return functional.cross_entropy(logits.flatten(0, 1), wanted.flatten())


@cache
def training() -> tuple[Gpt2, torch.optim.AdamW]:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        model = Gpt2()
    return model, torch.optim.AdamW(model.parameters(), lr=3e-4)


def step(length: int) -> Tensor:
    model, optimizer = training()
    # Few words occur, so that there is something to learn.
    tokens = torch.randint(1000, (BATCH, length + 1), device=DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        loss = model(tokens)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.detach()


def losses() -> list[float]:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    with sdpa_kernel(SDPBackend.MATH):
        found = [step(length) for length in (64, 256, 128, 512, 96, 384, 192, 512)]
    return [loss.item() for loss in found]


@cache
def compiled() -> tuple[nn.Module, Tensor]:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        layers = nn.Sequential(Layer(), Layer()).bfloat16()
        state = torch.randn(BATCH, 256, WIDTH).bfloat16()
    return torch.compile(layers, mode="reduce-overhead"), state


def compiled_step() -> None:
    model, state = compiled()
    model(state).square().mean().backward()
    model.zero_grad()


def milliseconds_per_step(one_step: Callable[[], object], steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        one_step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1000 / steps


@contextmanager
def processes() -> Iterator[tuple[ProcessPoolExecutor, ProcessPoolExecutor]]:
    """One process with our allocator, and one with PyTorch's."""
    spawn = get_context("spawn")
    with (
        ProcessPoolExecutor(1, spawn, initializer=cudamem.use_in_torch) as ours,
        ProcessPoolExecutor(1, spawn) as theirs,
    ):
        yield ours, theirs


def compare_losses() -> None:
    with processes() as (ours, theirs):
        runs = [process.submit(losses) for process in (ours, theirs)]
        with_ours, with_theirs = (run.result() for run in runs)
        memory = ours.submit(cudamem.statistics).result()
    print(f"cudamem: {with_ours}\nPyTorch: {with_theirs}\n{memory}")
    assert with_ours == with_theirs
    assert all(map(math.isfinite, with_ours)) and with_ours[-1] < with_ours[0]
    assert memory.used > 4 * VOCABULARY * WIDTH


def compare_times(one_step: Callable[[], object], *, steps: int, pairs: int, turns: int) -> None:
    """Each pair of processes takes `turns` turns, in which one after the other runs `steps`."""
    measure = partial(milliseconds_per_step, one_step, steps)
    times: list[tuple[float, float]] = []
    with ExitStack() as stack:
        rivals = [stack.enter_context(processes()) for _ in range(pairs)]
        # The first pair fills the compiler's cache for the others.
        for group in (rivals[:1], rivals):
            for warm_up in [process.submit(measure) for pair in group for process in pair]:
                warm_up.result()
        for turn, (ours, theirs) in product(range(turns), rivals):
            # They swap places, so that a drifting clock meets both alike.
            order = (ours, theirs) if turn % 2 else (theirs, ours)
            took = {process: process.submit(measure).result() for process in order}
            times.append((took[ours], took[theirs]))
    times.sort(key=lambda turn: turn[0] / turn[1])
    print(*(f"{side:.4f}" for side in times[len(times) // 2]), sep="\t")


def main() -> None:
    commands: dict[str, Callable[[], None]] = {
        "losses": compare_losses,
        "time": partial(compare_times, partial(step, POSITIONS), steps=3, pairs=1, turns=48),
        # The host bounds this step, so its time differs by some percent between equal processes.
        "graphs": partial(compare_times, compiled_step, steps=20, pairs=6, turns=40),
    }
    if len(sys.argv) != 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]]()


if __name__ == "__main__":
    main()
