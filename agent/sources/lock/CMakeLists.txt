add_folder(agent SIGNAL_SAFE holder_answer.c)
