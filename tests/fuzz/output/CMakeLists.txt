add_fuzzer(profile output)
add_fuzzer(metadata output)
add_fuzzer(gzip_writer output)
add_fuzzer(moment cli_profiles)
