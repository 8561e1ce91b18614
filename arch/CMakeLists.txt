target_sources(signal_safe_objects PRIVATE
    host.c
    aarch64/cpu.c
    aarch64/decode.c
    aarch64/memory.c
    x86_64/cpu.c
    x86_64/decode.c
    x86_64/encoding.c
    x86_64/writes.c)
