add_folder(walker SIGNAL_SAFE code_cache.c continuation.c frames.c generated_sites.c heap.c
    methods.c skim.c thread_facts.c unsettled.c virtual_thread_name.c zgc.c)
