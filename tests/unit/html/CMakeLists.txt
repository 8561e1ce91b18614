add_unit_test(html output failing_allocator)
