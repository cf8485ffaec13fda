#!/usr/bin/env bash
# Builds a copy of test/package outside the checkout, and runs it.
# Usage: package.sh WAY BUILD_FOLDER [CMAKE_ARGUMENT...]
#   prefix      find_package, on the build installed and then moved
#   pkg-config  the same prefix, with the compiler $CXX and the flags $CXXFLAGS
#   missing     find_package, on that prefix with each dependency hidden in turn; nothing is built
#   deb         find_package, on what CPack's .deb holds
#   fetch       FetchContent of the last commit, which builds the library again and ignores BUILD_FOLDER
set -euo pipefail

way=$1
build=$2
cmake_arguments=("${@:3}")
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix=$scratch/moved
cp -r "$root/test/package" "$scratch/source"
mkdir "$scratch/build"

fail() {
  echo "$1" >&2
  exit 1
}

install_and_move() {
  cmake --install "$build" --prefix "$scratch/installed" >/dev/null
  mv "$scratch/installed" "$prefix"
}

build_with_cmake() {
  cmake -S "$scratch/source" -B "$scratch/build" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$@" "${cmake_arguments[@]}"
  cmake --build "$scratch/build"
  if grep -F "$scratch/source/" "$scratch/build/compile_commands.json" |
    grep -E 'SYMGRAD_|-Wextra|-ffp-contract|-mavx'; then
    fail "symgrad's own compiler flags reach its users"
  fi
}

check_installation() {
  if grep -rE '#include [<"](google/|nlohmann/|xbyak/|xsimd/|re2/|zlib|mpi[.]h>)' "$prefix/include" ||
    grep -rE --exclude='eigen*.hpp' '#include [<"]Eigen/' "$prefix/include"; then
    fail "an installed header needs a private dependency"
  fi
  if nm --demangle "$scratch/build/consumer" | grep 'google::protobuf'; then
    fail "a program that reads no graph file links protobuf"
  fi
  [[ ! -e $prefix/bin/symgrad ]] || "$prefix/bin/symgrad" state "$scratch/saved.safetensors"
  [[ ! -e $prefix/include/symgrad/mpi.hpp ]] || "$root/tools/mpirun.sh" 2 "$scratch/build/ranks"
}

# Configures test/project/optional_package without the package $1.
find_without() {
  cmake -S "$root/test/project/optional_package" -B "$scratch/build" -Dsymgrad_ROOT="$prefix" -Dhidden="$1" \
    "${cmake_arguments[@]}"
}

case $way in
  missing)
    install_and_move
    # This comes first, since CMake remembers what pkg-config has found.
    for package in RE2 fmt Threads ZLIB Protobuf PkgConfig ""; do
      find_without "$package"
    done
    exit
    ;;
  prefix)
    install_and_move
    build_with_cmake -Dsymgrad_ROOT="$prefix"
    ;;
  deb)
    cpack --config "$build/CPackConfig.cmake" -B "$scratch/packed"
    dpkg-deb --extract "$scratch"/packed/*.deb "$scratch/unpacked"
    dpkg-checkbuilddeps -I -d "$(dpkg-deb --field "$scratch"/packed/*.deb Depends)" /dev/null
    prefix=$scratch/unpacked/usr
    build_with_cmake -Dsymgrad_ROOT="$prefix"
    ;;
  pkg-config)
    install_and_move
    PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name symgrad.pc)")${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
    export PKG_CONFIG_PATH
    libraries=$(pkg-config --variable=libdir symgrad)
    read -ra flags <<<"${CXXFLAGS:-} $(pkg-config --cflags --libs symgrad) -Wl,-rpath,$libraries"
    "${CXX:-c++}" -std=c++20 "$scratch/source/main.cpp" -o "$scratch/build/consumer" "${flags[@]}"
    "${CXX:-c++}" -std=c++20 "$scratch/source/graph_file.cpp" -o "$scratch/build/graph_file" "${flags[@]}"
    ;;
  fetch)
    build_with_cmake -DSYMGRAD_URL="file://$root" -DSYMGRAD_COMMIT="$(git -C "$root" rev-parse HEAD)"
    if grep -E '"file": .*symgrad-(src|build)/(test|examples|bench|tools)/' "$scratch/build/compile_commands.json"; then
      fail "a user's build compiles more than the library"
    fi
    ;;
  *) fail "there is no way '$way'" ;;
esac

(cd "$scratch" && build/consumer && build/graph_file)
[[ $way == pkg-config ]] || "$scratch/build/with_eigen"
[[ $way != prefix && $way != deb ]] || check_installation
