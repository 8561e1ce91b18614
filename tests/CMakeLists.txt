find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# add_unit_test(NAME LIBRARY...) builds NAME_test.c of the current folder and registers it.
function(add_unit_test name)
    add_executable(${name}_test ${name}_test.c)
    target_link_libraries(${name}_test PRIVATE ${ARGN} ${CMOCKA_LIBRARY})
    if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "^qemu")
        target_compile_definitions(${name}_test PRIVATE UNDER_QEMU)
    endif()
    add_test(NAME ${name} COMMAND ${name}_test)
    set_tests_properties(${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()

add_subfolders()
