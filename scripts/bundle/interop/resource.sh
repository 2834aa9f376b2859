#!/usr/bin/env bash
# The pool as a memory resource of CCCL.
source "$(dirname "$0")/capi.bash"
compile_examples
"$built/resource"
