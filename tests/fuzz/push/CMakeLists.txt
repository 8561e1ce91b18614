add_fuzzer(push_files cli_push)
