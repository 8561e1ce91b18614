target_sources(signal_safe_objects PRIVATE async_walk.c signal_stack.c)
target_sources(walker PRIVATE openj9.c roots.c signal_stack_upkeep.c)
