#!/usr/bin/env bash
# Runs libFuzzer, with ASan and UBSan, on the readers of files.
# Usage: tools/fuzz.sh [SECONDS [TARGET...]]      By default, 600 seconds of CPU for each folder in test/data/fuzz.
# An input that finds a fault is left in build/fuzz. Once the fault is mended, add it to test/data/fuzz/TARGET.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/packages.sh
source tools/packages.sh
need_packages "${build_packages[@]}" "${sanitizer_packages[@]}" jq libonnx-testdata

seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]} > 0)) || mapfile -t targets < <(ls test/data/fuzz)
corpus=build/fuzz/corpus

cmake --preset sanitize --log-level=WARNING
cmake --build --preset sanitize --parallel "$(nproc)" --target symgrad_fuzz

# The conformance graphs show the fuzzer every op. With known extents, they are also run.
if [[ ! -d $corpus/graph ]]; then
  mkdir -p "$corpus/graph"
  zcat test/data/conformance/*.gz | jq -r '.graph | gsub("\\s+"; " ") | gsub("size: -1"; "size: 2")' |
    awk 'length < 4000 && NR % 3 == 0' | split --lines=1 --suffix-length=4 - "$corpus/graph/case_"
fi

# ONNX's own test models do the same for its ops.
if [[ ! -d $corpus/onnx ]]; then
  mkdir -p "$corpus/onnx"
  for model in /usr/share/libonnx-testdata/data/*/*/model.onnx; do
    cp "$model" "$corpus/onnx/$(basename "$(dirname "$model")")"
  done
fi

TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
# Sizes that cannot be allocated are an error of the library's, not a crash.
export TMPDIR ASAN_OPTIONS=allocator_may_return_null=1

for target in "${targets[@]}"; do
  mkdir -p "$corpus/$target"
  # libFuzzer's own limit is on the clock, which says little on a busy machine. A clean run ends with SIGXCPU.
  status=0
  SYMGRAD_FUZZ_TARGET=$target prlimit --cpu="$seconds": --core=0 build/sanitize/bin/symgrad_fuzz \
    -timeout=60 -max_len=8192 -artifact_prefix="build/fuzz/$target-" "$corpus/$target" "test/data/fuzz/$target" ||
    status=$?
  ((status == 128 + $(kill -l XCPU))) || exit 1
  echo "$target: no fault in $seconds seconds"
done
