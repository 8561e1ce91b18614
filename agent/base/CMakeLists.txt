add_folder(agent SIGNAL_SAFE doorbell.c fault_handler.c own_thread_ids.c)
