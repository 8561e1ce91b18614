# sampler-otel.jar is compiled against OpenTelemetry's SDK, and holds nothing of it.
if(NOT TARGET sampler_jar)
    return()
endif()

set(version 1.68.0)
find_maven_jars(class_path sampler-otel.jar io.opentelemetry:opentelemetry-sdk-trace:${version}
    io.opentelemetry:opentelemetry-sdk-extension-autoconfigure-spi:${version})
if(NOT class_path)
    return()
endif()

# In a package of its own, the copy cannot clash with any version of sampler.jar.
set(original ${PROJECT_SOURCE_DIR}/agent/api/sampler/SpanCells.java)
set(copy ${CMAKE_CURRENT_BINARY_DIR}/SpanCells.java)
add_custom_command(OUTPUT ${copy}
    COMMAND sed "s/^package sampler/&.otel/" ${original} > ${copy}
    DEPENDS ${original}
    VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS sampler/otel/*.java)
add_java_8_jar(sampler_otel_jar sampler-otel.jar CLASS_PATH ${class_path}
    SOURCES ${sources} ${copy} RESOURCES META-INF/services)
