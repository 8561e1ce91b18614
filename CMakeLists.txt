cmake_minimum_required(VERSION 3.18)
project(sampler VERSION 1.0.0 LANGUAGES C DESCRIPTION "A sampling profiler for the JVM")

option(BUILD_TESTING "Build the tests" ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE SAMPLER_VERSION="${PROJECT_VERSION}")
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
    add_compile_definitions(_FILE_OFFSET_BITS=64 _TIME_BITS=64)
    add_compile_options(-Wno-psabi) # no atomic is shared with code from an older GCC
endif()
# There an older GCC writes no unwind tables, and calls a library for atomics on a byte. Those calls
# take no lock.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL riscv64 AND CMAKE_C_COMPILER_VERSION VERSION_LESS 14)
    add_compile_options(-fasynchronous-unwind-tables)
    link_libraries(-l:libatomic.a)
endif()
add_compile_options(-Wall -Wextra -ffunction-sections -fdata-sections)
# A newer compiler's warning must not stop a packager's build, so only .ci/run sets this.
option(SAMPLER_WERROR "Treat warnings as errors" $ENV{SAMPLER_WERROR})
if(SAMPLER_WERROR)
    add_compile_options(-Werror)
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

# jni.h and jvmti.h are the same for every Linux, so a cross build takes the host's.
file(GLOB jdk_includes /usr/lib/jvm/*/include)
find_path(JVMTI_INCLUDE_DIR jvmti.h REQUIRED NO_CMAKE_FIND_ROOT_PATH NO_DEFAULT_PATH
    PATHS $ENV{JAVA_HOME}/include /usr/lib/jvm/default-java/include ${jdk_includes})
include_directories(SYSTEM ${JVMTI_INCLUDE_DIR} ${JVMTI_INCLUDE_DIR}/linux)

# Adds each folder below the current one that has a CMakeLists.txt.
function(add_subfolders)
    file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
    foreach(list IN LISTS lists)
        get_filename_component(folder ${list} DIRECTORY)
        add_subdirectory(${folder})
    endforeach()
endfunction()

# add_folder(TARGET [SIGNAL_SAFE FILE...]) gives TARGET the current folder's sources, but for those
# that a signal handler can reach, and then adds the subfolders.
function(add_folder target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" SIGNAL_SAFE)
    file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
    list(REMOVE_ITEM sources "" ${arg_SIGNAL_SAFE})
    target_sources(${target} PRIVATE ${sources})
    target_sources(signal_safe_objects PRIVATE ${arg_SIGNAL_SAFE})
    add_subfolders()
endfunction()

# Everything that a signal handler can reach.
add_library(signal_safe_objects OBJECT)
target_compile_options(signal_safe_objects PRIVATE -fno-plt)
add_library(signal_safe STATIC $<TARGET_OBJECTS:signal_safe_objects>)

foreach(folder support arch output walker agent cli packaging)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
        add_subdirectory(${folder})
    endif()
endforeach()

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
