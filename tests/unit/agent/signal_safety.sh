#!/bin/sh
# Fails if the objects, linked together, reach anything that a signal handler must not: by
# name, or through a pointer that other code has set.
# Usage: signal_safety.sh LINKER NM READELF OBJECT...
set -eu
linker=$1 nm=$2 readelf=$3
shift 3

# Each of these is a bare system call or works on its arguments alone. errno is in static TLS, and
# pthread_getspecific reads the thread's descriptor, as it does in the JVM's own handlers.
allowed='
_GLOBAL_OFFSET_TABLE_ __errno_location __start_sampler_peeks __stop_sampler_peeks
__stack_chk_fail __stack_chk_guard __aarch64_(cas|swp|ldadd|ldclr|ldset)[0-9a-z_]+
(__)?mem(cpy|move|set)(_chk)? memchr memcmp strcmp strlen strncmp strnlen
__(u?div|u?mod)di3 __c[lt]zdi2 __multi3 __u?divmoddi4 __aeabi_u?[il]div(mod)? __aeabi_unwind_cpp_pr[01] \.TOC\.
__atomic_exchange_1 __bswapdi2 _setjmp _longjmp __longjmp_chk
(__)?clock_gettime(64)? getpid pthread_getspecific pthread_self raise sigaction syscall'

# These are called only when the walk was started by a JVMTI callback, and not by a signal.
excused_pointers='reply_in_callback|keep_callback_reply'

root=$(realpath "$(dirname "$0")/../../..")
name='[A-Za-z_][A-Za-z_0-9]*'

# CMake names an object after its source's path from the folder of its target.
safe_sources=$(for object; do
    source=$(echo "$object" | sed -E 's|.*\.dir/(\./)?||; s|\.o$||')
    realpath -qe "$root/$source" || realpath -e "$root/tests/unit/agent/$source"
done)

# The members and variables that hold a function which the signal-safe sources may call.
called_pointers() {
    printf '%s\n' "$safe_sources" | xargs -d '\n' sed -E 's/_Atomic |const //g' |
        grep -oE "(->|\.)$name\(|\(\*$name\)\(|_(function|handler) \*$name" |
        sed -E 's/^_[a-z]+ //' | grep -oE "$name" | sort -u | grep -Evx "$excused_pointers"
}

on_other_sources() {
    find "$root/agent" "$root/arch" "$root/support" "$root/walker" \
        "$root/tests/unit/agent/unsafe_canary_target.c" -name '*.c' | grep -vxF "$safe_sources" | xargs -d '\n' "$@"
}

# What other code stores in those has to be a function that the objects export.
unsafe_targets() {
    pointers=$(called_pointers | paste -sd '|')
    functions=$(on_other_sources grep -ohE "\b$name\(" | tr -d '(' | sort -u | grep -vxF "$1")
    on_other_sources cat | tr -s ' \n' ' ' | grep -oE "\b($pointers) = [^,;}]*" |
        sed -E "s/^$name = //; s/(->|\.)$name|$name\(//g" | grep -oE "$name" |
        grep -xF "$functions" || true
}

linked=$(mktemp)
trap 'rm -f "$linked"' EXIT
"$linker" -r -o "$linked" "$@"
"$nm" --defined-only "$linked" | grep -q ' handle_profiling_signal$'

pattern=$(printf '%s' "$allowed" | tr -s ' \n' '|')
unsafe=$("$nm" -u "$linked" | awk '$NF != "U" { print $NF }' | grep -Evx "none$pattern" || true)
tls=$("$readelf" -rW "$linked" | grep -E 'R_[A-Z0-9_]*(TLS|TPOFF|DTPMOD)' || true)
aimed_at=$(unsafe_targets "$("$nm" --defined-only -g "$linked" | awk '{ print $NF }')")
for symbol in $aimed_at; do
    echo "not signal-safe, and called through a pointer: $symbol"
done
for symbol in $unsafe; do
    echo "not signal-safe: $symbol"
done
[ -z "$tls" ] || printf 'thread-local storage:\n%s\n' "$tls"
[ -z "$aimed_at$unsafe$tls" ]
