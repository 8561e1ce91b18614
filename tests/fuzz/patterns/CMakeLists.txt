add_fuzzer(pattern store)
