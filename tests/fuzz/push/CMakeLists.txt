add_fuzzer(push_files cli_push)
add_fuzzer(push_answers cli_push)
