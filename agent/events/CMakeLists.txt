target_sources(agent PRIVATE alloc.c blockers.c events.c index_pool.c java_sample.c labels.c live.c
    lock.c native_hook.c renames.c thread_state.c virtual_threads.c waits.c wall.c)
target_sources(signal_safe_objects PRIVATE labels_current.c wall_answer.c)
