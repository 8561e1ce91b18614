add_fuzzer(journal output)
