add_unit_test(units support)
add_unit_test(glob support)
add_unit_test(options agent)
add_unit_test(log agent)
