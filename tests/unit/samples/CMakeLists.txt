add_library(example_logs STATIC examples.c)
target_link_libraries(example_logs PUBLIC window_scratch)

add_unit_test(sample_log example_logs failing_allocator)
add_unit_test(fold example_logs failing_allocator)
add_unit_test(samples_file example_logs failing_allocator)
target_compile_definitions(samples_file_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
