#!/usr/bin/env bash
# Runs a command in a new folder, and removes the folder.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
(cd "$scratch" && "$@")
