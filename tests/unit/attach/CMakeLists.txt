add_unit_test(attach_replies cli_jvm)
add_unit_test(target_files cli_jvm)
add_unit_test(sandbox cli_jvm)
