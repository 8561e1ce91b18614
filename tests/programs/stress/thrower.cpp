// A library for loader_storm.cpp. A thread's first use of its variable makes the loader allocate.
static thread_local volatile char scratch[SCRATCH_SIZE];

extern "C" __attribute__((noinline)) void throw_from(int depth) {
    for (int i = 0; i < 5000; i++)
        scratch[i % SCRATCH_SIZE] = static_cast<char>(i);
    if (depth == 0)
        throw 3;
    if (depth > 0)
        throw_from(depth - 1);
    scratch[0] = 0;
}
