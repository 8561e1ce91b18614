add_folder(agent SIGNAL_SAFE trace.c)
