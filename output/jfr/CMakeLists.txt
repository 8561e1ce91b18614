file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(output PRIVATE ${sources})
