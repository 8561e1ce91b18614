add_fuzzer(options agent)
add_fuzzer(attach_replies cli_jvm)
add_fuzzer(frame_text agent)
