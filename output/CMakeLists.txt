# Subfolders join the library with target_sources(output PRIVATE ...).
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(output STATIC ${sources})
target_link_libraries(output PUBLIC support ZLIB::ZLIB)

add_subfolders()
