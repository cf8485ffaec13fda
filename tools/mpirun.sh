#!/usr/bin/env bash
# Starts RANKS processes of a program on this machine alone, however few its cores and whoever the user.
# Usage: tools/mpirun.sh RANKS PROGRAM [ARG...]
set -euo pipefail

# MPICH needs none of these settings of Open MPI.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
export OMPI_MCA_btl_vader_single_copy_mechanism=none # Containers forbid the others.
export OMPI_MCA_mpi_yield_when_idle=1                # A waiting rank leaves its core to others.
# Open MPI leaks from plugins that it has unloaded, so LeakSanitizer cannot be told to pass over them.
export ASAN_OPTIONS=detect_leaks=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}
exec "${MPIEXEC:-mpiexec}" -n "$@"
