add_unit_test(splice agent)
add_unit_test(portable_facts agent)
