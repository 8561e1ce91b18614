add_folder(walker SIGNAL_SAFE native_frames.c unwind.c)
