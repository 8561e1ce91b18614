#!/bin/sh
# Fails if the objects, linked together, reach anything that a signal handler must not.
# Usage: signal_safety.sh LINKER NM READELF OBJECT...
set -eu
linker=$1 nm=$2 readelf=$3
shift 3

# Each of these is a bare system call or works on its arguments alone. errno is in static TLS.
allowed='
_GLOBAL_OFFSET_TABLE_ __errno_location __start_sampler_peeks __stop_sampler_peeks
__stack_chk_fail __stack_chk_guard __aarch64_(cas|swp|ldadd|ldclr|ldset)[0-9a-z_]+
(__)?mem(cpy|move|set)(_chk)? memchr memcmp strcmp strlen strncmp strnlen
clock_gettime getpid raise sigaction syscall'

linked=$(mktemp)
trap 'rm -f "$linked"' EXIT
"$linker" -r -o "$linked" "$@"
"$nm" --defined-only "$linked" | grep -q ' handle_profiling_signal$'

pattern=$(printf '%s' "$allowed" | tr -s ' \n' '|')
unsafe=$("$nm" -u "$linked" | awk '{ print $NF }' | grep -Evx "none$pattern" || true)
tls=$("$readelf" -rW "$linked" | grep -E 'R_[A-Z0-9_]*(TLS|TPOFF|DTPMOD)' || true)
for symbol in $unsafe; do
    echo "not signal-safe: $symbol"
done
[ -z "$tls" ] || printf 'thread-local storage:\n%s\n' "$tls"
[ -z "$unsafe$tls" ]
