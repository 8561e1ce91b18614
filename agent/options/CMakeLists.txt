add_library(agent_options STATIC options.c settings.c suggestions.c help.c log.c)
target_link_libraries(agent_options PUBLIC output own_thread support)
