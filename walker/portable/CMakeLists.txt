target_sources(walker PRIVATE extensions.c inspector.c jni_names.c namer.c splice.c thread_ids.c)
