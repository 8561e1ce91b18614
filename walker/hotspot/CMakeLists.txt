add_folder(walker SIGNAL_SAFE code_cache.c code_sites.c frames.c frozen_frames.c heap.c
    interrupted_frames.c java_thread.c methods.c zgc.c)
