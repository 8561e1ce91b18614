file(GLOB page_files CONFIGURE_DEPENDS page/*)
add_custom_command(OUTPUT template.c
    COMMAND ${CMAKE_COMMAND} -DPAGE=${CMAKE_CURRENT_SOURCE_DIR}/page -DOUTPUT=template.c
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
    DEPENDS embed.cmake ${page_files}
    COMMENT "Embedding the flame graph page"
    VERBATIM)

# A generated file can only be compiled by a target of the folder that generates it.
add_library(html_template STATIC ${CMAKE_CURRENT_BINARY_DIR}/template.c)
target_link_libraries(output PRIVATE html_template)
target_sources(output PRIVATE encoding.c html.c recording.c recording_data.c steps.c)
