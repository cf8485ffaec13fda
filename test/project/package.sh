#!/usr/bin/env bash
# Installs a build, then builds and runs a copy of test/package against it, outside the checkout.
# Usage: package.sh BUILD_FOLDER [CMAKE_ARGUMENT...]
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "$1" >&2
  exit 1
}

cmake --install "$1" --prefix "$scratch/installed" >/dev/null
mv "$scratch/installed" "$scratch/moved" # The package must not remember where it was put.
cp -r "$(dirname "$0")/../package" "$scratch/source"
cmake -S "$scratch/source" -B "$scratch/build" -Dsymgrad_ROOT="$scratch/moved" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "${@:2}"
cmake --build "$scratch/build"
(cd "$scratch" && build/consumer && build/graph_file)

if grep -E 'SYMGRAD_INTERNAL|-Wextra|-ffp-contract|-mavx' "$scratch/build/compile_commands.json"; then
  fail "symgrad's own compiler flags reach its users"
fi
if grep -rE '#include [<"](google/|nlohmann/|xsimd/|re2/|Eigen/|zlib)' "$scratch/moved/include"; then
  fail "an installed header needs a private dependency"
fi
if nm --demangle "$scratch/build/consumer" | grep 'google::protobuf'; then
  fail "a program that reads no graph file links protobuf"
fi
