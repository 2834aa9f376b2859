# Sourced by the scripts that run the examples of the C library.
set -euo pipefail
examples=$CUDAMEM_BUNDLE/data/capi/examples
prefix=$CUDAMEM_BUNDLE/data/target/capi
built=$CUDAMEM_BUNDLE/capi-built
export PYTHONPATH=$prefix/share/cudamem/python${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1

# The first script that needs one of the programs compiles them all, side by side.
compile_examples() (
    flock 9
    mkdir "$built" 2>/dev/null || exit 0
    compile() { "$examples/../compile" "$prefix" "$examples/$1" "$built/$2" "${@:3}"; }
    compile thrust.cu thrust &
    compile cub.cu cub &
    compile graphs.cu graphs &
    compile resource.cu resource &
    compile one_pool.cu libone_pool.so -shared -Xcompiler -fPIC &
    wait
) 9>"$built.lock"
