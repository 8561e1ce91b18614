# Only the demanglers come out of libiberty, and they are not exported.
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)
find_library(IBERTY_LIBRARY libiberty.a REQUIRED)
target_include_directories(walker SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
target_link_libraries(walker PUBLIC ${IBERTY_LIBRARY})
target_link_options(walker INTERFACE LINKER:--exclude-libs,libiberty.a)
add_folder(walker)
