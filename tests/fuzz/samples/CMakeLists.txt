add_fuzzer(samples output)
