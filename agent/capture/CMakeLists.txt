add_folder(agent SIGNAL_SAFE capture.c lanes.c stack_room.c)
