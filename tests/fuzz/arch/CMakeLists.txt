add_fuzzer(instruction signal_safe)
