add_library(agent STATIC)
target_link_libraries(agent PUBLIC output walker m Threads::Threads ${CMAKE_DL_LIBS})

add_library(ways_in OBJECT)

# The library is never unloaded, as a signal may still be on its way, and it is bound at once, as
# the lazy resolver must not run in a handler.
function(add_agent_library target folder)
    set(exports ${PROJECT_SOURCE_DIR}/agent/exports.map)
    add_library(${target} SHARED ${ARGN})
    target_link_libraries(${target} PRIVATE ways_in agent)
    target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}"
        "LINKER:-z,nodelete,-z,now,-z,relro,-z,noexecstack,--no-undefined,--gc-sections,--as-needed")
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME sampler LIBRARY_OUTPUT_DIRECTORY ${folder} LINK_DEPENDS ${exports})
endfunction()

add_agent_library(sampler_library ${PROJECT_BINARY_DIR})
add_subfolders()
