"""Runs ordinary PyTorch and CuPy programs on cudamem, each in a process of its own.

Usage: run.py [WORD...]     runs the programs whose names have one of the words, or all

Most run again on the host's own allocator, as a control. CUDAMEM_JOBS run at once.
"""

import importlib
import io
import multiprocessing
import os
import sys
import tempfile
import time
import traceback
from multiprocessing.connection import wait

import support

MODULES = ("torch_graphs", "torch_programs", "torch_plugging", "cupy_programs", "transfers")
TIME_LIMIT = 150
SKIPPED = 77


def run_one(program, is_ours, log):
    for stream in (1, 2):
        os.dup2(log.fileno(), stream)
    support.IS_OURS = is_ours
    try:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            program()
    except support.Skip as reason:
        print(reason)
        sys.exit(SKIPPED)
    except BaseException:
        traceback.print_exc()
        sys.exit(1)


def chosen(words):
    for module in map(importlib.import_module, MODULES):
        for name, program in vars(module).items():
            label = f"{module.__name__}.{name}"
            if hasattr(program, "sides") and (not words or any(word in label for word in words)):
                for is_ours in program.sides:
                    yield label + ("" if is_ours else " (control)"), program, is_ours


def main():
    waiting, running = list(chosen(sys.argv[1:])), {}
    counts = dict.fromkeys(("passed", "skipped", "FAILED"), 0)
    jobs = int(os.environ.get("CUDAMEM_JOBS") or os.cpu_count())
    # A fork spares each program the imports. This process never starts CUDA.
    forks = multiprocessing.get_context("fork")
    while waiting or running:
        while waiting and len(running) < jobs:
            label, program, is_ours = waiting.pop(0)
            log = tempfile.TemporaryFile()
            process = forks.Process(target=run_one, args=(program, is_ours, log))
            process.start()
            running[process] = (label, log, time.monotonic())
        wait([process.sentinel for process in running], timeout=1)
        for process, (label, log, start) in list(running.items()):
            seconds = time.monotonic() - start
            if seconds > TIME_LIMIT:
                process.kill()
            if process.is_alive():
                continue
            del running[process]
            outcome = {0: "passed", SKIPPED: "skipped"}.get(process.exitcode, "FAILED")
            counts[outcome] += 1
            print(f"{label}: {outcome}, {seconds:.0f} s", flush=True)
            if outcome != "passed":
                log.seek(0)
                print("   ", *io.TextIOWrapper(log, errors="replace").readlines()[-14:], end="")
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    sys.exit(bool(counts["FAILED"] or not counts["passed"]))


if __name__ == "__main__":
    main()
