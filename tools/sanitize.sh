#!/usr/bin/env bash
# Usage: tools/sanitize.sh SANITIZERS TEST_PATH...
# Builds the core with GCC's sanitizers, apart from the installed one, and runs tests on it.
set -euo pipefail
sanitizers=$1
shift
folder=$PWD/build/sanitize-${sanitizers%%,*}

pip install --quiet --no-build-isolation --no-deps --upgrade --target "$folder/site" . \
  -Cbuild-dir="$folder" -Ccmake.build-type=None -Cinstall.strip=false \
  -Ccmake.define.CMAKE_CXX_FLAGS="-O1 -g1 -DNDEBUG" \
  -Ccmake.define.LINEAL_LEVELS=native -Ccmake.define.LINEAL_SANITIZE="$sanitizers"

# Python itself is not instrumented, so the runtime must be loaded first. -S skips the hook of the
# editable install. Leaks are not checked, as the interpreter frees little at exit.
runtime=libasan.so
[[ $sanitizers == thread ]] && runtime=libtsan.so
packages=$(python -c "import sysconfig; print(sysconfig.get_path('platlib'))")
setarch --addr-no-randomize env \
  LD_PRELOAD="$(g++ -print-file-name=$runtime) $(g++ -print-file-name=libstdc++.so)" \
  PYTHONPATH="$folder/site:$packages" OPENBLAS_NUM_THREADS=1 \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
  TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1 \
  python -S -m pytest --quiet --capture=sys "$@"
