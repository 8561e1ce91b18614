add_fuzzer(pattern agent)
