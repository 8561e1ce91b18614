#!/bin/sh
# ThreadSanitizer cannot start under some kernels' address randomisation. Containers may forbid
# turning that off, and then the command runs as it is.
if setarch "$(uname -m)" -R true 2>/dev/null; then
    exec setarch "$(uname -m)" -R "$@"
fi
exec "$@"
