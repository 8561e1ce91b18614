# add_specimen(NAME OPTION...) builds libNAME.so from specimen.c, with those compiler options.
function(add_specimen name)
    add_library(${name} MODULE specimen.c)
    target_compile_options(${name} PRIVATE -O2 -g0 -fomit-frame-pointer -fno-sanitize=all ${ARGN})
    target_link_options(${name} PRIVATE LINKER:--build-id LINKER:-z,lazy)
    add_dependencies(specimens ${name})
endfunction()

# Moves the symbols of libNAME.so into libNAME.debug.
function(split_specimen name)
    add_custom_command(TARGET ${name} POST_BUILD
        COMMAND ${CMAKE_OBJCOPY} --only-keep-debug lib${name}.so lib${name}.debug
        COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=lib${name}.debug lib${name}.so)
endfunction()

add_library(specimens STATIC specimens.c)
target_link_libraries(specimens PUBLIC walker ${CMOCKA_LIBRARY})
target_compile_definitions(specimens PRIVATE SPECIMEN_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")

add_specimen(plain)
add_specimen(other -DHIDDEN_NAME=other_hidden)
add_specimen(bulky -DBULKY)
add_specimen(split)
add_specimen(anonymous)
add_specimen(anonymous_other -DHIDDEN_NAME=other_hidden -DLONGER)
add_specimen(anonymous_split)
foreach(name anonymous anonymous_other anonymous_split)
    target_link_options(${name} PRIVATE LINKER:--build-id=none LINKER:--hash-style=sysv)
endforeach()
split_specimen(split)
split_specimen(anonymous_split)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    add_specimen(hardened -mbranch-protection=standard)
elseif(IN_GENERAL_TIER)
    add_specimen(hardened)
else()
    add_specimen(hardened -fcf-protection=full)
    target_link_options(hardened PRIVATE LINKER:-z,ibtplt)
    add_specimen(bare_plt)
    target_link_options(bare_plt PRIVATE LINKER:--no-ld-generated-unwind-info)
endif()
target_link_options(hardened PRIVATE LINKER:-z,now LINKER:-z,relro)

add_unit_test(demangle walker)
add_unit_test(native_walk specimens)
add_unit_test(symbols specimens)
add_unit_test(modules specimens failing_allocator)

file(GLOB libjvms ${CMAKE_SYSROOT}/usr/lib/jvm/*/lib/server/libjvm.so)
list(POP_FRONT libjvms libjvm)
target_compile_definitions(modules_test PRIVATE LIBJVM="${libjvm}")

# These are about libunwind, guarded loads and the frames of the CPUs that have our own walker.
if(IN_GENERAL_TIER)
    add_unit_test(guarded_call agent)
    return()
endif()

add_unit_test(rule signal_safe)
add_unit_test(fault_guard agent)
add_unit_test(cfi_reader walker)

add_unit_test(readelf specimens)
target_compile_definitions(readelf_test PRIVATE LIBJVM="${libjvm}" READELF="${CMAKE_READELF}")

add_unit_test(deferred_walk specimens)
target_compile_options(deferred_walk_test PRIVATE -fno-omit-frame-pointer -fno-sanitize=all)
