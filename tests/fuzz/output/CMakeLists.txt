add_fuzzer(profile output)
add_fuzzer(metadata output)
add_fuzzer(moment cli_profiles)
