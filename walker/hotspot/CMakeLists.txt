target_sources(signal_safe_objects PRIVATE
    code_cache.c continuation.c frames.c generated_sites.c heap.c methods.c skim.c
    virtual_thread_name.c unsettled.c zgc.c)
target_sources(walker PRIVATE
    heap_layout.c hotspot.c layout.c self_check.c stub_names.c vm_structs.c zgc_layout.c)
target_sources(signal_safe_objects PRIVATE thread_facts.c)
target_sources(walker PRIVATE thread_facts_layout.c)
