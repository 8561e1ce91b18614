# Builds with Debian's GCC for ARCHIVE_CPU against the old glibc in ARCHIVE_PREFIX, which
# make-archive fills.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ARCHIVE_CPU ARCHIVE_PREFIX)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${ARCHIVE_CPU})
set(CMAKE_C_COMPILER ${ARCHIVE_CPU}-linux-gnu-gcc)
set(CMAKE_SYSROOT ${ARCHIVE_PREFIX}/${ARCHIVE_CPU}-conda-linux-gnu/sysroot)

# Debian's compilers look in Debian's glibc even when they are given a sysroot.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include
    OUTPUT_VARIABLE compiler_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
set(CMAKE_C_FLAGS_INIT "-nostdinc -isystem \"${compiler_headers}\" \
-idirafter \"${CMAKE_SYSROOT}/usr/include\" -B \"${CMAKE_SYSROOT}/usr/lib64\"")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L \"${CMAKE_SYSROOT}/usr/lib64\"")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "${CMAKE_EXE_LINKER_FLAGS_INIT}")
# Before 2.34 these were not part of libc.
set(CMAKE_C_STANDARD_LIBRARIES "-lpthread -lrt -ldl")

set(CMAKE_FIND_ROOT_PATH ${ARCHIVE_PREFIX})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ZLIB_LIBRARY ${ARCHIVE_PREFIX}/lib/libz.a CACHE FILEPATH "Linked in, as an image may lack it")
