add_folder(walker SIGNAL_SAFE lookup.c)
