target_sources(agent PRIVATE events.c)
