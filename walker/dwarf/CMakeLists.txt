# libunwind is loaded at run time; only its headers are needed here.
find_path(LIBUNWIND_INCLUDE_DIR libunwind.h REQUIRED)
target_include_directories(walker PRIVATE ${LIBUNWIND_INCLUDE_DIR})
add_folder(walker)
