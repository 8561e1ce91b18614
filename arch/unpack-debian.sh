#!/bin/sh
# Unpacks Debian packages and what they depend on into an empty folder, from which their programs
# can run. Nothing is installed, and no script of theirs is run. Needs mmdebstrap.
# Usage: arch/unpack-debian.sh ARCHITECTURE SUITE PACKAGE,... FOLDER
set -eu

root=$(realpath -m "${4:?usage: $0 ARCHITECTURE SUITE PACKAGE,... FOLDER}")
mkdir -p "$root"
mmdebstrap --quiet --variant=extract --architectures="$1" --include="$3" \
    --aptopt="$(apt-config dump Acquire)" "$2" "$root"

# From Debian 13 on, a package that is not unpacked here makes these links.
[ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
[ -e "$root/lib64" ] || [ ! -e "$root/usr/lib64" ] || ln -s usr/lib64 "$root/lib64"

# qemu prefers the folder's files to the host's, and programs should see the host's of these.
rm -rf "${root:?}/dev" "${root:?}/tmp" "${root:?}/proc" "${root:?}/sys"

# An absolute link would lead out of the folder, to the host's files.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
