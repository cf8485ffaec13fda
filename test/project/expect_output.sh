#!/usr/bin/env bash
# Runs a command in a new folder. It must succeed, and its output must match every pattern.
# Usage: expect_output.sh PATTERNS COMMAND...
# Each line of PATTERNS is an extended regular expression, in which \n is a line end and a dot also matches one.
set -euo pipefail

status=0
output=$("$(dirname "$0")/in_temporary_folder.sh" "${@:2}" 2>&1)$'\n' || status=$?
printf '%s' "$output"
((status == 0)) || echo "FAILED: the exit status is $status"

while IFS= read -r pattern; do
  expression=${pattern//'\n'/$'\n'}
  if [[ -n $pattern && ! $output =~ $expression ]]; then
    echo "FAILED: the output does not match: $pattern"
    status=1
  fi
done <<<"$1"
exit "$status"
