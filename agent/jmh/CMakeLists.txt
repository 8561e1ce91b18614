# sampler-jmh.jar holds the Java API, the agent and the command, so that one dependency is enough.
if(NOT TARGET sampler_jar)
    return()
endif()
find_maven_jars(class_path sampler-jmh.jar org.openjdk.jmh:jmh-core:1.37)
if(NOT class_path)
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.java sampler/jmh/*.java ../api/sampler/*.java)
set(platform sampler/jmh/${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(natives ${CMAKE_CURRENT_BINARY_DIR}/natives)
add_custom_command(OUTPUT ${natives}/${platform}/sampler
    COMMAND ${CMAKE_COMMAND} -E make_directory ${natives}/${platform}
    COMMAND ${CMAKE_STRIP} --strip-debug -o ${natives}/${platform}/libsampler.so
        $<TARGET_FILE:sampler_library>
    COMMAND ${CMAKE_STRIP} -o ${natives}/${platform}/sampler $<TARGET_FILE:sampler_command>
    DEPENDS sampler_library sampler_command
    VERBATIM)
add_java_8_jar(sampler_jmh_jar sampler-jmh.jar CLASS_PATH ${class_path} SOURCES ${sources}
    RESOURCES META-INF/services GENERATED ${natives} ${natives}/${platform}/sampler)
