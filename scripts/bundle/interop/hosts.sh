#!/usr/bin/env bash
# Ordinary PyTorch and CuPy programs on the installed wheel, each with the host's own allocator as a control.
set -euo pipefail
site=$CUDAMEM_BUNDLE/site
python3 -m pip install --quiet --no-index --target "$site" "$CUDAMEM_WHEELS"/cudamem-*.whl
export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
python3 -c 'import warnings, torch, cudamem; warnings.simplefilter("error"); cudamem.use_in_torch()'
CUDAMEM_JOBS=8 python3 "$CUDAMEM_BUNDLE/data/capi/tests/hosts/run.py"
