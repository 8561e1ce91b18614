add_unit_test(units support)
add_unit_test(glob support)
add_unit_test(options agent_options)
add_unit_test(log agent_options)
