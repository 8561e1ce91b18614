add_folder(agent SIGNAL_SAFE signal_stack.c)
