file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(store STATIC ${sources})
target_link_libraries(store PUBLIC agent_options own_thread output support Threads::Threads)
target_link_libraries(agent PUBLIC store)
