include(GNUInstallDirs)

add_library(cli_jvm STATIC
    agent_library.c connection.c conversion.c descendants.c hotspot_attach.c interrupt.c
    launch.c loader_stub.c openj9_attach.c profiling_options.c ps.c record.c replies.c results.c
    run.c sandbox.c sockets.c status.c status_formats.c status_reply.c stop.c
    target.c target_files.c)
target_link_libraries(cli_jvm PUBLIC cli cli_profiles ${CMAKE_DL_LIBS})
# Debian's folder for libraries. Its compilers tell it, and others do not.
set(multiarch ${CMAKE_LIBRARY_ARCHITECTURE})
if(NOT multiarch)
    set(multiarch ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
endif()
target_compile_definitions(cli_jvm PRIVATE
    INSTALLED_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}"
    MULTIARCH="${multiarch}"
    CPU_NAME="${CMAKE_SYSTEM_PROCESSOR}")
