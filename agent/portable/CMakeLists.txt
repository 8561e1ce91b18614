target_sources(signal_safe_objects PRIVATE trace.c)
target_sources(agent PRIVATE answer.c asker.c java_threads.c judgement.c portable.c reader.c)
