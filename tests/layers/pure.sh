#!/usr/bin/env bash
# Fails if the given archives call anything that could reach a socket, file, thread or clock.
set -euo pipefail

allowed='^(tl_|__asan|__ubsan|__stack_chk|__ctype|__errno|__start_asan|__stop_asan|_GLOBAL_OFFSET)'
allowed+='|^(mem|str|qsort|bsearch$|bcmp$|v?snprintf$|malloc$|calloc$|free$|imaxabs$|__(div|mod)ti3$)'
forbidden='^tl_(monotonic_ns|boot_ns|wall_ns|endpoint_|socket_|zoneinfo_|log)'

symbols=$(nm --undefined-only --format=just-symbols "$@" | sort -u)
# From glibc 2.38, strtoull is __isoc23_strtoull.
symbols=${symbols//__isoc23_/}
grep -q '^tl_alloc$' <<<"$symbols"
if grep -Ev "$allowed" <<<"$symbols" || grep -E "$forbidden" <<<"$symbols"; then
    echo "oracle/ and timeline/ must not call the functions above" >&2
    exit 1
fi
