add_library(window_scratch STATIC scratch.c)
target_link_libraries(window_scratch PUBLIC output ${CMOCKA_LIBRARY})

add_unit_test(window_folder example_logs failing_allocator Threads::Threads)
add_unit_test(journal example_logs failing_allocator)
target_compile_definitions(journal_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
