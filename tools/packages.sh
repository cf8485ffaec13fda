# shellcheck shell=bash
# Sourced by ./run and the scripts beside this one.

# shellcheck disable=SC2034 # They use it.
build_packages=(g++ cmake ninja-build ccache pkgconf catch2 libcli11-dev libeigen3-dev libfmt-dev libonnx-dev
  libprotobuf-dev libre2-dev libxbyak-dev libxsimd-dev libxtensor-dev nlohmann-json3-dev protobuf-compiler zlib1g-dev)
# shellcheck disable=SC2034
sanitizer_packages=(clang-19 libclang-rt-19-dev lld-19 llvm-19)
# What each example reads.
# shellcheck disable=SC2034
declare -A data_package=([wordnet]=wordnet-base [wordnet_mpi]=wordnet-base [transformer]=wordnet-base
  [fashion_mnist]=dataset-fashion-mnist [fashion_cnn]=dataset-fashion-mnist [least_squares]=gretl-data
  [fine_tune]=dataset-fashion-mnist [fine_tune_onnx]=dataset-fashion-mnist [serve_while_tuning]=dataset-fashion-mnist)

# Installs those of the named Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so these packages are taken to be installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}
