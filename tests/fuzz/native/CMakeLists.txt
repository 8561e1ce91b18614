add_fuzzer(elf walker)
add_fuzzer(demangle walker)
add_fuzzer(cfi_plain signal_safe)
target_sources(cfi_plain_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/walker/dwarf/cfi_plain.c)
