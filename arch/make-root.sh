#!/bin/sh
# Unpacks Debian's JDK for a CPU, and the libraries that the build needs, into a folder. That is
# the sysroot of a cross build (see toolchain.cmake) and the root that qemu runs the result in.
# Needs mmdebstrap. Does nothing if the folder is already complete.
set -eu

read -r architecture suite jdk <<END
$(awk -v cpu="${1:-}" '$1 == cpu { print $2, $6, $7 }' "$(dirname "$0")/cpus.txt")
END
if [ $# -ne 2 ] || [ -z "$architecture" ]; then
    echo "usage: $0 CPU FOLDER, with a CPU of arch/cpus.txt" >&2
    exit 2
fi
root=$(realpath -m "$2")
if [ "$suite" = none ]; then
    [ ! -d "$root/usr/include" ] || exit 0
    echo "$0: no release of Debian has $1; put its libc, zlib, libiberty, cmocka and" \
        "libcurl's headers in $root" >&2
    exit 1
fi
if [ "$1" = aarch64 ]; then
    packages=openjdk-$jdk-jdk-headless,libc6-dev,libstdc++-12-dev,libunwind-dev,zlib1g-dev
    packages=$packages,libiberty-dev,libcmocka-dev,libcurl4-openssl-dev
else
    packages=libc6-dev,zlib1g-dev,libiberty-dev,libcmocka-dev,openjdk-$jdk-jre-headless
fi

if [ -f "$root/.complete" ]; then
    [ "$(cat "$root/.complete")" != "$packages" ] || exit 0
    rm -rf "${root:?}" # this script made it, from another list
fi
if [ -n "$(ls -A "$root" 2>/dev/null)" ]; then
    echo "$0: $root holds other files; name a new or empty folder" >&2
    exit 1
fi
"$(dirname "$0")/unpack-debian.sh" "$architecture" "$suite" "$packages" "$root"

# libcurl is loaded at run time, and its headers are the same for every CPU.
set -- "$root"/usr/include/*/curl
[ -d "$1" ] || cp -r /usr/include/*/curl "$root/usr/include"
echo "$packages" >"$root/.complete"
