add_library(agent STATIC)
target_link_libraries(agent PUBLIC output walker m Threads::Threads ${CMAKE_DL_LIBS})

# The library is never unloaded, as a signal may still be on its way, and it is bound at once, as
# the lazy resolver must not run in a handler.
add_library(sampler_library SHARED)
target_link_libraries(sampler_library PRIVATE agent)
target_link_options(sampler_library PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
    "LINKER:-z,nodelete,-z,now,-z,relro,-z,noexecstack,--no-undefined,--gc-sections,--as-needed")
set_target_properties(sampler_library PROPERTIES
    OUTPUT_NAME sampler
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_subfolders()
