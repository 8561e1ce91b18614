#!/bin/sh
# Unpacks Debian's JDK for a CPU, and the libraries that the build needs, into a folder. That is
# the sysroot of a cross build (see toolchain.cmake) and the root that qemu runs the result in.
# Needs mmdebstrap. Does nothing if the folder is already complete.
set -eu

architecture=$(awk -v cpu="${1:-}" '$1 == cpu { print $2 }' "$(dirname "$0")/cpus.txt")
if [ $# -ne 2 ] || [ -z "$architecture" ]; then
    echo "usage: $0 CPU FOLDER, with a CPU of arch/cpus.txt" >&2
    exit 2
fi
root=$(realpath -m "$2")
packages=openjdk-17-jdk-headless,libc6-dev,libstdc++-12-dev,libunwind-dev,zlib1g-dev
packages=$packages,libiberty-dev,libcmocka-dev,libcurl4-openssl-dev

if [ -f "$root/.complete" ]; then
    [ "$(cat "$root/.complete")" != "$packages" ] || exit 0
    rm -rf "${root:?}" # this script made it, from another list
fi
if [ -n "$(ls -A "$root" 2>/dev/null)" ]; then
    echo "$0: $root holds other files; name a new or empty folder" >&2
    exit 1
fi
mkdir -p "$root"
mmdebstrap --quiet --variant=extract --architectures="$architecture" --include="$packages" \
    bookworm "$root"

# qemu prefers the folder's files to the host's, and programs should see the host's of these.
rm -rf "${root:?}/dev" "${root:?}/tmp"

# An absolute link would lead out of the folder, to the host's files.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
echo "$packages" >"$root/.complete"
