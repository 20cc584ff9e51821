#!/bin/sh
# SPDX-License-Identifier: LGPL-2.1-or-later
#
# Builds the fat binary and writes it as C, beside the assembler's report of registers and spills.
# Usage: embed-kernels.sh BIN2C OUT.c REPORT NVCC ARGUMENTS...
set -eu
bin2c=$1 out=$2 report=$3
shift 3

if ! "$@" --fatbin --resource-usage -o "$out.fatbin" >"$report" 2>&1; then
  cat "$report" >&2
  exit 1
fi
# The driver wants the image aligned to eight bytes.
"$bin2c" --const --type longlong --name steno_cuda_fatbin "$out.fatbin" >"$out"
