add_unit_test(generated_names output)
add_unit_test(naming agent)
