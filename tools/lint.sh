#!/usr/bin/env bash
# Runs the linters on every file, or on those named. Paths are relative to the checkout.
# Usage: tools/lint.sh BUILD_FOLDER [FILE...]      The folder must have been built, for its generated headers.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tools/packages.sh
source tools/packages.sh
need_packages clang-format-19 clang-tidy-19 shellcheck jq git

build=${1:?name a build folder, such as build/release}
files=("${@:2}")
((${#files[@]} > 0)) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)
# The programs of releases may not be edited, so what a newer linter finds in them could not be mended.
mapfile -t files < <(printf '%s\n' "${files[@]}" | grep -v '^test/released/programs/')

# Runs a command on the files that match the pattern $1, if there are any.
on_files() {
  printf '%s\n' "${files[@]}" | sed -En "\#$1#p" | xargs --delimiter='\n' --no-run-if-empty "${@:2}"
}

on_files '\.[ch]pp$' clang-format-19 --dry-run --Werror
on_files '(\.sh|(^|/)run)$' shellcheck --external-sources

# Making the reference fails if a public name has no comment.
if [[ -n $(on_files '\.hpp$' echo) ]]; then
  ./run reference "$build/functions.md" >/dev/null
  diff docs/functions.md "$build/functions.md" || {
    echo "docs/functions.md is out of date: ./run reference makes it again" >&2
    exit 1
  }
fi

if [[ -n $(on_files '\.py$' echo) ]]; then
  python_tools=${XDG_CACHE_HOME:-$HOME/.cache}/symgrad-linters
  [[ -x $python_tools/bin/mypy ]] || micromamba create --yes --quiet --prefix "$python_tools" -c conda-forge ruff mypy
  on_files '\.py$' "$python_tools/bin/ruff" check --no-cache
  on_files '^(bench|tools|examples|docs)/.*\.py$' "$python_tools/bin/mypy" \
    --cache-dir "$build/mypy" --ignore-missing-imports --disallow-untyped-defs
fi

# clang-tidy reads the units that the build compiles, most of which are whole folders; kernels for one instruction set.
mkdir -p "$build/lint"
jq --arg dropped ' (-include \S+|-Winvalid-pch|-fno-(gnu-unique|reorder-\S+|version-\S+)|-Werror)' \
  'unique_by(.file) | map(.command |= gsub($dropped; ""))' \
  "$build/compile_commands.json" >"$build/lint/compile_commands.json"
sources=$(on_files '\.cpp$' realpath)
units_with_sources() {
  jq --raw-output '.[].file' "$build/lint/compile_commands.json" | while read -r unit; do
    if [[ -n $sources ]] && { echo "$unit" && cat "$unit"; } | grep --fixed-strings "$sources" >/dev/null; then
      echo "$unit"
    fi
  done
}
# xtensor 0.24 needs the rule for template template arguments that Clang had before version 19.
units_with_sources | xargs --delimiter='\n' --no-run-if-empty --max-procs="$(nproc)" --max-args=1 \
  clang-tidy-19 --quiet --config-file=.clang-tidy -p "$build/lint" \
  --extra-arg=-fno-relaxed-template-template-args --extra-arg=-w --extra-arg=-fno-caret-diagnostics
