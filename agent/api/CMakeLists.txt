target_sources(ways_in PRIVATE natives.c)

find_package(Java COMPONENTS Development QUIET)
if(NOT Java_JAVAC_EXECUTABLE OR NOT Java_JAR_EXECUTABLE)
    message(STATUS "No javac: no jar is built")
    return()
endif()

if(Java_VERSION VERSION_LESS 9)
    set(JAVA_8_OPTIONS -source 8 -target 8 CACHE INTERNAL "")
else()
    set(JAVA_8_OPTIONS --release 8 CACHE INTERNAL "")
endif()

# Sets `variable` to the class path of some artifacts, or says why `jar` is not built.
function(find_maven_jars variable jar)
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/maven ${ARGN}
        RESULT_VARIABLE status OUTPUT_VARIABLE jars ERROR_VARIABLE problem
        OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_STRIP_TRAILING_WHITESPACE)
    if(NOT status EQUAL 0)
        message(STATUS "${jar} is not built: ${problem}")
    endif()
    string(REPLACE "\n" ":" class_path "${jars}")
    set(${variable} "${class_path}" PARENT_SCOPE)
endfunction()

# add_java_8_jar(TARGET FILE SOURCES FILE... [CLASS_PATH PATH] [RESOURCES FOLDER]
# [GENERATED FOLDER FILE]) builds a jar at the top of the build folder, and installs it.
function(add_java_8_jar target name)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "CLASS_PATH;RESOURCES" "SOURCES;GENERATED")
    set(classes ${CMAKE_CURRENT_BINARY_DIR}/classes)
    set(jar ${PROJECT_BINARY_DIR}/${name})
    set(contents -C ${classes} .)
    if(SAMPLER_WERROR)
        set(strictness -Werror)
    endif()
    if(arg_RESOURCES)
        list(APPEND contents -C ${CMAKE_CURRENT_SOURCE_DIR} ${arg_RESOURCES})
        file(GLOB resources CONFIGURE_DEPENDS ${arg_RESOURCES}/*)
    endif()
    if(arg_GENERATED)
        list(POP_FRONT arg_GENERATED folder)
        list(APPEND contents -C ${folder} .)
    endif()
    add_custom_command(OUTPUT ${jar}
        COMMAND ${CMAKE_COMMAND} -E rm -rf ${classes}
        COMMAND ${CMAKE_COMMAND} -E make_directory ${classes}
        COMMAND ${Java_JAVAC_EXECUTABLE} -J-XX:TieredStopAtLevel=1 ${JAVA_8_OPTIONS} -encoding UTF-8
            -Xlint:all,-options,-classfile ${strictness} -cp "${classes}:${arg_CLASS_PATH}"
            -d ${classes} ${arg_SOURCES}
        COMMAND ${Java_JAR_EXECUTABLE} cf ${jar} ${contents}
        DEPENDS ${arg_SOURCES} ${resources} ${arg_GENERATED}
        COMMENT "Building ${name}"
        VERBATIM)
    add_custom_target(${target} ALL DEPENDS ${jar})
    include(GNUInstallDirs)
    install(FILES ${jar} DESTINATION ${CMAKE_INSTALL_DATADIR}/java)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS sampler/*.java)
add_java_8_jar(sampler_jar sampler.jar SOURCES ${sources})
