target_sources(signal_safe_objects PRIVATE familiar_frames.c follow.c look_ahead.c native_frames.c
    sites.c walk.c walker.c)
add_library(walker STATIC slice.c trace_reader.c walk_end.c walker_memory.c)
target_link_libraries(walker PUBLIC signal_safe support ${CMAKE_DL_LIBS})

add_subfolders()
