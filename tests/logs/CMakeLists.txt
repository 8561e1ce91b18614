# Programs that make .samples files of known content, for the tests and benchmarks of queries.
foreach(name write_log repeat_window)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE output)
endforeach()
