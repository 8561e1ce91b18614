add_fuzzer(elf walker)
add_fuzzer(demangle walker)
