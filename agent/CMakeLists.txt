# Folders below add their files with target_sources(agent PRIVATE ...), or link a library of their
# own with target_link_libraries(agent PUBLIC ...).
add_library(own_thread STATIC own_thread.c)
target_link_libraries(own_thread PUBLIC signal_safe Threads::Threads)
target_sources(signal_safe_objects PRIVATE backend_hotspot_trace.c capture.c cpu_weight.c doorbell.c
    handler.c lanes.c own_thread_ids.c ring.c stack_room.c thread_table.c)

add_library(agent STATIC backend.c backend_hotspot.c collector.c demand.c drain.c fault_guard.c
    flight_recorder.c health.c jvm.c recorder.c recording.c sampling.c session.c signals.c
    spelling.c threads.c timers.c tree.c)
target_link_libraries(agent PUBLIC agent_naming agent_options store output walker own_thread m
    ${CMAKE_DL_LIBS})

# The library is never unloaded, as a signal may still be on its way, and it is bound at once, as
# the lazy resolver must not run in a handler.
add_library(sampler_library SHARED entry.c)
target_link_libraries(sampler_library PRIVATE agent)
target_link_options(sampler_library PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
    "LINKER:-z,nodelete,-z,now,-z,relro,-z,noexecstack,--no-undefined,--gc-sections,--as-needed")
set_target_properties(sampler_library PROPERTIES
    OUTPUT_NAME sampler
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_subfolders()
