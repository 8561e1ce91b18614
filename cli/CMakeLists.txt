# What every command builds on; subfolders link it.
add_library(cli STATIC arguments.c help.c json.c progress.c report.c)
target_link_libraries(cli PUBLIC output)

add_subfolders()

add_executable(sampler_command main.c)
set_target_properties(sampler_command PROPERTIES
    OUTPUT_NAME sampler RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(sampler_command PRIVATE cli)
target_link_options(sampler_command PRIVATE -Wl,--gc-sections)
foreach(group profiles jvm push)
    if(TARGET cli_${group})
        target_link_libraries(sampler_command PRIVATE cli_${group})
        string(TOUPPER ${group} name)
        target_compile_definitions(sampler_command PRIVATE WITH_${name})
    endif()
endforeach()
