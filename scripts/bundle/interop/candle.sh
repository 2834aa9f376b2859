#!/usr/bin/env bash
# candle's tensors through us equal those of its own loader.
program=$CUDAMEM_BUNDLE/data/examples/candle/target/release/cudamem-candle
if [[ ! -x $program ]]; then
    echo "skipped: build examples/candle with --release before the bundle"
    exit 0
fi
exec "$program"
