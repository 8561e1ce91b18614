add_folder(agent SIGNAL_SAFE async_walk.c signal_stack.c)
