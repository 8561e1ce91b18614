add_library(agent_naming STATIC naming.c)
target_link_libraries(agent_naming PUBLIC output walker support)
