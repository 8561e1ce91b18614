add_folder(walker SIGNAL_SAFE follow.c sites.c walk.c)
