# Our own walker needs 64-bit, little-endian words.
if(IN_GENERAL_TIER)
    return()
endif()

add_library(model_vm STATIC model_vm.c)
target_link_libraries(model_vm PUBLIC walker ${CMOCKA_LIBRARY})

add_unit_test(containers walker)
add_unit_test(follow walker)
add_unit_test(java_walk model_vm)
add_unit_test(aarch64_walk model_vm)
