# With -DFUZZING=ON, which tests/fuzz/run sets along with clang's sanitizers, each target is a
# libFuzzer program. Otherwise it is a unit test that replays its seeds, so that it cannot rot.
option(FUZZING "Link the fuzz targets with libFuzzer" OFF)
add_custom_target(fuzzers)

# add_fuzzer(NAME LIBRARY...) builds NAME_fuzzer.c of the current folder. Its seeds are the files in
# seeds/NAME, if that exists.
function(add_fuzzer name)
    add_executable(${name}_fuzzer ${name}_fuzzer.c)
    target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
    add_dependencies(fuzzers ${name}_fuzzer)
    set(seeds ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
    if(FUZZING)
        target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
        set_target_properties(${name}_fuzzer PROPERTIES
            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzzers)
    else()
        target_sources(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/tests/fuzz/replay.c)
        file(GLOB seed_files CONFIGURE_DEPENDS ${seeds}/*)
        add_test(NAME ${name}_seeds COMMAND ${name}_fuzzer ${seed_files})
        set_tests_properties(${name}_seeds PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 120)
    endif()
endfunction()

# Link this to use failing_allocator.h.
add_library(failing_allocator STATIC failing_allocator.c)
foreach(function malloc calloc realloc reallocarray strdup strndup free)
    target_link_options(failing_allocator INTERFACE -Wl,--wrap=${function})
endforeach()
target_link_options(failing_allocator INTERFACE -Wl,--undefined=__wrap_malloc)

add_subfolders()
