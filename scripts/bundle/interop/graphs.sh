#!/usr/bin/env bash
# Graphs that the CUDA runtime captures, with memory from the C library.
source "$(dirname "$0")/capi.bash"
compile_examples
"$built/graphs"
