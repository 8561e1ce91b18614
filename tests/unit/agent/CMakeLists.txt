add_unit_test(lanes signal_safe Threads::Threads)
add_unit_test(cpu_weight signal_safe)
add_unit_test(window agent failing_allocator)
add_unit_test(cgroup agent)
add_unit_test(index_pool support)
add_unit_test(many_cores agent)
add_unit_test(throttle agent)
add_unit_test(ration agent)

# A sanitizer's calls are not signal-safe, and only one sanitizer can be linked.
if(CMAKE_C_FLAGS MATCHES "-fsanitize|--coverage")
    return()
endif()

add_library(unsafe_canary OBJECT unsafe_canary.c)
set(check ${CMAKE_CURRENT_SOURCE_DIR}/signal_safety.sh ${CMAKE_LINKER} ${CMAKE_NM} ${CMAKE_READELF}
    $<TARGET_OBJECTS:signal_safe_objects>)
add_test(NAME signal_safety COMMAND ${check} COMMAND_EXPAND_LISTS)
add_test(NAME signal_safety_canary COMMAND ${check} $<TARGET_OBJECTS:unsafe_canary>
    COMMAND_EXPAND_LISTS)
set_tests_properties(signal_safety signal_safety_canary PROPERTIES LABELS unit)
set_tests_properties(signal_safety_canary PROPERTIES
    PASS_REGULAR_EXPRESSION "a pointer: canary_print.*not signal-safe: malloc.*thread-local storage")

if(NOT CMAKE_CROSSCOMPILING)
    add_executable(lanes_race_test lanes_test.c ${PROJECT_SOURCE_DIR}/agent/capture/lanes.c
        ${PROJECT_SOURCE_DIR}/support/ring.c)
    target_compile_options(lanes_race_test PRIVATE -fsanitize=thread)
    target_link_options(lanes_race_test PRIVATE -fsanitize=thread)
    target_link_libraries(lanes_race_test PRIVATE ${CMOCKA_LIBRARY} Threads::Threads)
    add_test(NAME lanes_race
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with_fixed_addresses.sh $<TARGET_FILE:lanes_race_test>)
    set_tests_properties(lanes_race PROPERTIES LABELS unit TIMEOUT 120)
endif()
add_unit_test(requests agent example_logs)
