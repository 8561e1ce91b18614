add_fuzzer(cgroup agent)
