add_folder(agent SIGNAL_SAFE overflow.c)
