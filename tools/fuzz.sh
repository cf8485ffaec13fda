#!/usr/bin/env bash
# Runs libFuzzer, with ASan and UBSan, on the readers of files.
# Usage: tools/fuzz.sh [SECONDS [TARGET...]]      By default, 600 seconds for each folder in test/data/fuzz.
# An input that finds a fault is left in build/fuzz. Once the fault is mended, add it to test/data/fuzz/TARGET.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/packages.sh
source tools/packages.sh
need_packages clang-19 libclang-rt-19-dev jq

build=build/fuzz
targets=("${@:2}")
((${#targets[@]} > 0)) || mapfile -t targets < <(ls test/data/fuzz)

cmake -S . -B "$build" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS="-gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
cmake --build "$build" --target symgrad_fuzz

# The conformance graphs show the fuzzer every op. With known extents, they are also run.
if [[ ! -d $build/corpus/graph ]]; then
  mkdir -p "$build/corpus/graph"
  zcat test/data/conformance/*.gz | jq -r '.graph | gsub("\\s+"; " ") | gsub("size: -1"; "size: 2")' |
    awk 'length < 4000 && NR % 3 == 0' | split --lines=1 --suffix-length=4 - "$build/corpus/graph/case_"
fi

for target in "${targets[@]}"; do
  mkdir -p "$build/corpus/$target"
  # Sizes that cannot be allocated are an error of the library's, not a crash.
  ASAN_OPTIONS=allocator_may_return_null=1 SYMGRAD_FUZZ_TARGET=$target "$build/bin/symgrad_fuzz" \
    -max_total_time="${1:-600}" -timeout=20 -max_len=8192 -artifact_prefix="$build/$target-" \
    "$build/corpus/$target" "test/data/fuzz/$target"
done
