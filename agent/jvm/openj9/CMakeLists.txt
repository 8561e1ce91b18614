add_folder(agent SIGNAL_SAFE compiled_java.c signal_stack.c)
