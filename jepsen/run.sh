#!/usr/bin/env bash
# Runs the harness with the programs that scripts/jepsen has built, through the link beside them.
out=$(realpath "$(dirname "$0")")
exec "$out/jepsen" --puppets "$out/puppets" --bank "$out/bank" \
    --disk-shim "$out/disk_faults.so" --clock-shim "$out/clock_offset.so" "$@"
