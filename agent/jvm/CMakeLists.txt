add_folder(agent SIGNAL_SAFE backend_in_use.c)
