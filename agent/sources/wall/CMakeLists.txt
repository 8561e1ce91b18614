add_folder(agent SIGNAL_SAFE wall_answer.c)
