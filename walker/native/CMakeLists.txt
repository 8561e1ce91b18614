add_folder(walker SIGNAL_SAFE lookup.c native_frames.c)
