target_sources(agent PRIVATE control.c conversation.c status.c)
