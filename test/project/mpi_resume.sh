#!/usr/bin/env bash
# Kills a rank of a job. The job must end, and a second one must resume to the bits of a job that was never stopped.
# Usage: mpi_resume.sh COMMAND_THAT_STARTS_THE_JOB...
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

SYMGRAD_TEST_FOLDER=$scratch/whole "$@"
if SYMGRAD_TEST_FOLDER=$scratch/killed SYMGRAD_TEST_KILL=1 "$@"; then
  echo "the job outlived its rank" >&2
  exit 1
fi
[[ $(ls "$scratch/killed") == checkpoint-5.safetensors ]]
saved=$(stat --format %i "$scratch/killed/checkpoint-5.safetensors")
SYMGRAD_TEST_FOLDER=$scratch/killed "$@"
# A job that started again from nothing would have replaced this file.
[[ $(stat --format %i "$scratch/killed/checkpoint-5.safetensors") == "$saved" ]]
cmp "$scratch/whole/checkpoint-10.safetensors" "$scratch/killed/checkpoint-10.safetensors"
