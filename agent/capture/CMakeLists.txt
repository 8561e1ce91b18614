add_folder(agent SIGNAL_SAFE capture.c labels_current.c lanes.c stack_room.c)
