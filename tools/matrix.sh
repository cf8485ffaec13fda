#!/usr/bin/env bash
# The builds that are too slow for CI: other compilers, dependencies and processors, and each way to get the library.
# Usage: tools/matrix.sh [ROW...]      By default all rows, in about three hours. Builds go to build/matrix.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/packages.sh
source tools/packages.sh

rows=(gcc clang shared lto native no_unity deb fetch budgets conda no_avx aarch64)
matrix=$PWD/build/matrix
# Tests that start other programs, which an emulator would not reach, or that would take it too long.
# QEMU itself aborts when the child of a fork starts a thread.
not_emulated='fork|package|mpi|cli|released|optimizers|deep_chain|large_table'

# Configures the row $1 with the CMake arguments that follow.
configure() {
  cmake -S . -B "$matrix/$1" -G Ninja -DCMAKE_BUILD_TYPE=Release -DSYMGRAD_WERROR=ON "${@:2}"
}

build() {
  configure "$@"
  cmake --build "$matrix/$1" --parallel "$(nproc)" -- -k 0
}

run_tests() {
  ctest --test-dir "$matrix/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
}

build_gcc() {
  need_packages g++-12
  build gcc -DCMAKE_CXX_COMPILER=g++-12 -DSYMGRAD_SLOW_TESTS=ON
}

# Makes the conda-forge environment $1 with the newest of the packages that follow.
conda_environment() {
  micromamba create --yes --quiet --prefix "$matrix/$1" --override-channels -c conda-forge "${@:2}"
}

row_gcc() {
  build_gcc
  SYMGRAD_TEST_ALL_ALLOCATIONS=1 run_tests gcc
}

row_clang() {
  need_packages clang-19
  build clang -DCMAKE_CXX_COMPILER=clang++-19 -DSYMGRAD_BUILD_EXAMPLES=OFF
  run_tests clang
}

# ccache has the objects from the row gcc.
row_shared() {
  need_packages g++-12
  build shared -DCMAKE_CXX_COMPILER=g++-12 -DBUILD_SHARED_LIBS=ON -DSYMGRAD_BUILD_EXAMPLES=OFF
  run_tests shared
}

# Link-time optimization in a parent project: of g++ through CMake, and of Clang through the flags.
row_lto() {
  need_packages g++-12 "${sanitizer_packages[@]}"
  local parent=(cmake -S test/project/parent -G Ninja -DCMAKE_BUILD_TYPE=Release) row
  "${parent[@]}" -B "$matrix/lto_gcc" -DCMAKE_CXX_COMPILER=g++-12 -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON
  "${parent[@]}" -B "$matrix/lto_clang" -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_FLAGS=-flto=thin \
    -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld
  for row in lto_gcc lto_clang; do
    cmake --build "$matrix/$row" --parallel "$(nproc)" --target parent_program test_conformance test_cpu test_loops
    run_tests "$row" --tests-regex '^(parent_program$|(conformance|cpu|loops)[.])'
  done
}

row_native() {
  build native -DCMAKE_CXX_FLAGS=-march=native -DSYMGRAD_BUILD_EXAMPLES=OFF
  run_tests native
}

# Without precompiled headers too, since they would hide a missing include.
row_no_unity() {
  build no_unity -DSYMGRAD_UNITY=OFF -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DCMAKE_CXX_FLAGS_RELEASE=-O0 \
    -DSYMGRAD_KERNEL_FLAGS=-O0
}

row_deb() {
  need_packages dpkg-dev
  build_gcc
  test/project/package.sh deb "$matrix/gcc"
}

row_fetch() {
  need_packages git
  test/project/package.sh fetch - -G Ninja -DSYMGRAD_KERNEL_FLAGS=-O0
}

# The stripped library stays under 18 MB, and the README's program compiles in under 3 seconds.
row_budgets() {
  build_gcc
  local bytes=0 part start milliseconds
  for part in "$matrix"/gcc/libsymgrad_*.a; do
    strip --strip-unneeded "$part" -o "$matrix/stripped.a"
    bytes=$((bytes + $(stat --format %s "$matrix/stripped.a")))
  done
  start=$(date +%s%3N)
  g++-12 -std=c++20 -I "$matrix/gcc/include" -c "$matrix/gcc/test/manual/readme_1.cpp" -o "$matrix/readme.o"
  milliseconds=$(($(date +%s%3N) - start))
  echo "the library has $bytes bytes, and a small program compiles in $milliseconds ms"
  ((bytes < 18000000 && milliseconds < 3000))
}

row_conda() {
  conda_environment conda-env cxx-compiler cmake ninja pkg-config catch2 cli11 eigen fmt libonnx libprotobuf \
    nlohmann_json re2 xbyak xsimd zlib
  # Beside the newest xsimd, which it does not use here, the solver would choose an old xtensor.
  conda_environment conda-xtensor xtensor
  set +u # The activation scripts read variables that are not set.
  eval "$(micromamba shell hook --shell bash)"
  micromamba activate "$matrix/conda-env"
  set -u
  build conda -DCMAKE_PREFIX_PATH="$matrix/conda-env;$matrix/conda-xtensor" -DSYMGRAD_BUILD_MPI=OFF \
    -DSYMGRAD_BUILD_EXAMPLES=OFF
  CPLUS_INCLUDE_PATH=$matrix/conda-xtensor/include run_tests conda
}

row_no_avx() {
  need_packages qemu-user
  build_gcc
  printf '%s\n' "$matrix"/gcc/bin/test_* | grep -vE "/test_[^/]*($not_emulated)[^/]*$" |
    xargs --delimiter='\n' --verbose --max-procs="$(nproc)" --max-args=1 \
      test/project/in_temporary_folder.sh qemu-x86_64 -cpu Nehalem
}

# Unpacks Debian's arm64 packages, named after the folder $1, into it. Installing them would upgrade the system's own.
unpack_arm64() {
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Lists="$1/apt"
    -o Dir::Cache="$1/apt" -o Dir::State::Status=/dev/null)
  mkdir -p "$1/apt/partial"
  "${apt[@]}" update
  (cd "$1/apt" && "${apt[@]}" download "${@:2}")
  printf '%s\n' "$1"/apt/*.deb | xargs --delimiter='\n' -I {} dpkg-deb --extract {} "$1"
}

row_aarch64() {
  need_packages qemu-user g++-aarch64-linux-gnu
  local arm64=$matrix/arm64 host
  local libraries=$arm64/usr/lib/aarch64-linux-gnu
  [[ -d $libraries ]] || unpack_arm64 "$arm64" catch2 libfmt{9,-dev} libonnx{1,ifi,-dev} libprotobuf{32,-dev} \
    libre2-{9,dev} zlib1g{,-dev}
  ln -sf "$arm64/lib/aarch64-linux-gnu/libz.so.1" "$libraries/libz.so" # Debian's link is absolute.
  export PKG_CONFIG_LIBDIR=$libraries/pkgconfig PKG_CONFIG_SYSROOT_DIR=$arm64
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
  export QEMU_SET_ENV=LD_LIBRARY_PATH=$QEMU_LD_PREFIX/lib:$libraries:$arm64/lib/aarch64-linux-gnu
  # The libraries that are only headers serve any architecture, wherever their CMake files lie.
  host=/usr/lib/$(g++ -dumpmachine)/cmake
  build aarch64 -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
    -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DSYMGRAD_GNU_LD=/usr/bin/aarch64-linux-gnu-ld.bfd \
    -DCMAKE_PREFIX_PATH="$arm64/usr;$host/xsimd;$host/xtensor" -DCMAKE_CXX_FLAGS=-Wno-psabi \
    -DSYMGRAD_BUILD_MPI=OFF -DSYMGRAD_BUILD_EXAMPLES=OFF -DSYMGRAD_BUILD_COMMAND=OFF
  run_tests aarch64 --exclude-regex "$not_emulated"
}

if (($# == 1)); then
  [[ " ${rows[*]} " == *" $1 "* ]] || {
    echo "There is no row '$1'. The rows: ${rows[*]}" >&2
    exit 2
  }
  need_packages "${build_packages[@]}" "${data_package[@]}" libonnx-testdata
  mkdir -p "$matrix"
  "row_$1"
  exit
fi

(($# > 0)) || set -- "${rows[@]}"
failed=()
for row in "$@"; do
  tools/matrix.sh "$row" || failed+=("$row")
done
echo "Failed rows: ${failed[*]:-none}"
((${#failed[@]} == 0))
