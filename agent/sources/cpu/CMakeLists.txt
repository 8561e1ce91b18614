add_folder(agent SIGNAL_SAFE cpu_weight.c)
