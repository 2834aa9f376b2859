"""The Python module, and the exceptions of CuPy's hook, without CuPy or PyTorch."""

import ctypes
import json
import tempfile
import unittest
from pathlib import Path

import cudamem
from cudamem._safetensors import Entry, read_header

LIMIT = 8 << 20
CurrentStream = ctypes.CFUNCTYPE(ctypes.c_ssize_t)
# Like CuPy, this kind of call holds Python's lock and then looks for an exception.
allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p, CurrentStream, ctypes.c_size_t, ctypes.c_int)(
    ("cudamem_cupy_allocate", cudamem._library)
)
free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)(
    ("cudamem_cupy_free", cudamem._library)
)
per_thread = CurrentStream(lambda: 2)


class Module(unittest.TestCase):
    def setUp(self):
        cudamem.configure(size_limit=LIMIT)

    def test_statistics_follow_the_hook(self):
        pointer = allocate(per_thread, 1000, 0)
        self.assertEqual(cudamem.statistics().used, 1024)
        free(None, pointer, 0)
        cudamem.trim()
        self.assertEqual(cudamem.statistics(), cudamem.Statistics(0, 0, 1024, 2 << 20))

    def test_the_hook_raises(self):
        self.assertRaisesRegex(MemoryError, "size limit", allocate, per_thread, LIMIT + 1, 0)
        self.assertRaisesRegex(RuntimeError, "cudamem: ", allocate, per_thread, 1, 99)

    def test_wrong_options_are_refused(self):
        self.assertRaisesRegex(RuntimeError, "other options", cudamem.configure)
        self.assertRaises(ValueError, cudamem.configure, growth=-1)
        self.assertRaises(ValueError, cudamem.configure, slack=float("nan"))
        self.assertRaisesRegex(RuntimeError, "no GPU", cudamem.statistics, 1 << 32)

    def test_the_hook_of_the_module_gives_null_and_keeps_the_status(self):
        quiet = type(allocate)(("cudamem_internal_cupy_allocate", cudamem._library))
        self.assertIsNone(quiet(per_thread, LIMIT + 1, 0))
        self.assertEqual(cudamem._library.cudamem_internal_last_status(), 3)

    def test_suspending_gives_the_memory_back(self):
        pointer = allocate(per_thread, 1000, 0)
        cudamem.suspend()
        self.assertEqual(cudamem.statistics().held, 0)
        self.assertRaisesRegex(RuntimeError, "suspended", allocate, per_thread, 1, 0)
        cudamem.resume()
        self.assertEqual(cudamem.statistics().held, 2 << 20)
        free(None, pointer, 0)

    def test_a_trace_has_what_happens_inside_its_block(self):
        with tempfile.TemporaryDirectory() as folder:
            path, earlier = Path(folder, "a.trace"), allocate(per_thread, 1, 0)
            with cudamem.record_trace(path):
                self.assertRaisesRegex(
                    RuntimeError, "already", cudamem.record_trace(path).__enter__
                )
                free(None, earlier, 0)
                free(None, allocate(per_thread, 1000, 0), 0)
            free(None, allocate(per_thread, 7, 0), 0)
            self.assertEqual(path.read_text(), "# cudamem trace 1\n0 1000\n0 0\n")
            self.assertRaises(OSError, cudamem.record_trace(path / "x").__enter__)


def tensor(shape, start, end, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}


def file_of(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


class Safetensors(unittest.TestCase):
    def read(self, contents):
        with tempfile.TemporaryFile() as file:
            file.write(contents)
            file.seek(0)
            return read_header(file)

    def test_tensors_come_in_the_order_of_their_bytes(self):
        header = {"b": tensor([2, 4], 4, 8, "F4"), "__metadata__": {}, "a": tensor([], 0, 4)}
        contents = file_of(json.dumps(header).encode() + b"   ", bytes(8))
        start = len(contents) - 8
        packed = Entry("b", "float4_e2m1fn_x2", (2, 2), start + 4, 4)
        self.assertEqual(self.read(contents), [Entry("a", "float32", (), start, 4), packed])

    def test_a_wrong_file_names_the_cause(self):
        whole = file_of({"a": tensor([1], 0, 4)}, bytes(4))
        for contents, cause in (
            *((whole[:length], "cut short") for length in range(len(whole))),
            (whole + b"\n", "after its last tensor"),
            (b"version https://git-lfs", "Git LFS"),
            (b"PK\x03\x04" + b"\x08" * 8, "zip"),
            (b"<!DOCTYPE html>", "web page"),
            (b'{"weight_map": {}}', "sharded"),
            (b"\xff" * 8, "no safetensors file"),
            (file_of(b"\xff"), "damaged"),
            (file_of(b"[" * 100_000), "damaged"),
            (file_of(b'{"a": 1, "a": 2}'), "twice"),
            (file_of([]), "no JSON object"),
            (file_of({"a": 1}), "lacks"),
            (file_of({"a": tensor([-1], 0, 4)}), "whole number"),
            (file_of({"a": tensor([True], 0, 4)}), "whole number"),
            (file_of({"a": tensor([2], 0, 4)}), "do not fit"),
            (file_of({"a": tensor([0, 1 << 62, 4], 0, 0)}), "overflows"),
            (file_of({"a": tensor([1] * 65, 0, 4)}), "dimensions"),
            (file_of({"a": tensor([1], 0, 4, "Q4")}), "'Q4'"),
            (file_of({"a": tensor([1], 0, 4), "b": tensor([1], 2, 6)}), "overlaps"),
        ):
            with self.subTest(contents[:40]):
                self.assertRaisesRegex(ValueError, cause, self.read, contents)


if __name__ == "__main__":
    unittest.main()
