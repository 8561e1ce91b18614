target_sources(ways_in PRIVATE natives.c)

find_package(Java COMPONENTS Development QUIET)
if(NOT Java_JAVAC_EXECUTABLE OR NOT Java_JAR_EXECUTABLE)
    message(STATUS "No javac: sampler.jar is not built")
    return()
endif()

if(Java_VERSION VERSION_LESS 9)
    set(release -source 8 -target 8)
else()
    set(release --release 8)
endif()
file(GLOB sources CONFIGURE_DEPENDS sampler/*.java)
set(classes ${CMAKE_CURRENT_BINARY_DIR}/classes)
set(jar ${PROJECT_BINARY_DIR}/sampler.jar)
add_custom_command(OUTPUT ${jar}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${classes}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${classes}
    COMMAND ${Java_JAVAC_EXECUTABLE} -J-XX:TieredStopAtLevel=1 ${release} -encoding UTF-8
        -Xlint:all,-options -d ${classes} ${sources}
    COMMAND ${Java_JAR_EXECUTABLE} cf ${jar} -C ${classes} sampler
    DEPENDS ${sources}
    COMMENT "Building sampler.jar"
    VERBATIM)
add_custom_target(sampler_jar ALL DEPENDS ${jar})
