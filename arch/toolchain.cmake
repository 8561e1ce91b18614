# Cross-compiles with Debian's compilers, against a root that make-root.sh made:
#   cmake -B build-ppc64le --toolchain arch/toolchain.cmake -DCROSS_CPU=ppc64le -DCROSS_ROOT=FOLDER
# It only sets CMake's standard variables, so any other toolchain file does as well.
if(NOT IS_ABSOLUTE "${CROSS_ROOT}" OR NOT IS_DIRECTORY "${CROSS_ROOT}/usr/include")
    message(FATAL_ERROR "Set CROSS_ROOT to the full path of a folder made by make-root.sh")
endif()
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/cpus.txt row REGEX "^${CROSS_CPU} ")
if(NOT row)
    message(FATAL_ERROR "Set CROSS_CPU to one of the CPUs in arch/cpus.txt")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CROSS_CPU CROSS_ROOT)
separate_arguments(row UNIX_COMMAND "${row}")
list(GET row 2 compiler)
list(GET row 3 CMAKE_LIBRARY_ARCHITECTURE)
list(GET row 4 CMAKE_SYSTEM_PROCESSOR)

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${compiler}-gcc)
set(CMAKE_CXX_COMPILER ${compiler}-g++)
set(CMAKE_SYSROOT ${CROSS_ROOT})
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${CMAKE_SYSTEM_PROCESSOR}-static -L ${CROSS_ROOT})
if(CROSS_CPU STREQUAL i386 AND CMAKE_HOST_SYSTEM_PROCESSOR STREQUAL x86_64)
    # Without an emulator, the tests also meet the kernel's own 32-bit calls.
    set(CMAKE_CROSSCOMPILING_EMULATOR env GCONV_PATH=${CROSS_ROOT}/usr/lib/i386-linux-gnu/gconv
        ${CROSS_ROOT}/lib/ld-linux.so.2 --library-path
        ${CROSS_ROOT}/lib/i386-linux-gnu:${CROSS_ROOT}/usr/lib/i386-linux-gnu)
endif()

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CROSS_ROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${CROSS_ROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pkgconfig)
