target_sources(walker PRIVATE bindings.c caller_history.c extensions.c inspector.c
    jni_names.c namer.c splice.c thread_ids.c)
