add_library(decoder_cases STATIC decoder_cases.c)
target_link_libraries(decoder_cases PUBLIC signal_safe support)
add_unit_test(x86_64_decode decoder_cases)
add_unit_test(aarch64_decode decoder_cases)
add_unit_test(host signal_safe)

if(NOT CMAKE_CROSSCOMPILING)
    add_unit_test(objdump signal_safe)
endif()
