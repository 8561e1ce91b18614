add_folder(agent SIGNAL_SAFE thread_table.c)
