include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_INCLUDES ${PROJECT_SOURCE_DIR})
check_c_source_compiles("#include <support/tier.h>
    int main(void) { return sizeof(char[IN_GENERAL_TIER ? 1 : -1]); }" IN_GENERAL_TIER)

target_sources(walker PRIVATE eh_frame.c piece.c stubs.c)
if(IN_GENERAL_TIER)
    target_sources(walker PRIVATE cfi_plain.c)
else()
    # libunwind is loaded at run time; only its headers are needed here.
    find_path(LIBUNWIND_INCLUDE_DIR libunwind.h REQUIRED)
    target_include_directories(walker PRIVATE ${LIBUNWIND_INCLUDE_DIR})
    target_sources(walker PRIVATE cfi_filter.c cfi_reader.c libunwind.c probe.c)
endif()
