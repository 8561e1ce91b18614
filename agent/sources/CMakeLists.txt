add_folder(agent SIGNAL_SAFE handler.c)
