file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/peek\\.c$")
add_library(support STATIC ${sources})
target_sources(signal_safe_objects PRIVATE peek.c)
