# The released agent's own objects, with one function in front of its handler.
add_agent_library(stress_agent ${PROJECT_BINARY_DIR}/stress walk_on_request.c)
target_link_options(stress_agent PRIVATE LINKER:--wrap=handle_profiling_signal)
