add_unit_test(splice walker)
add_unit_test(portable_facts walker)
