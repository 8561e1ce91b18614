include(GNUInstallDirs)
set(SAMPLER_BUNDLE "" CACHE PATH "The libraries and licences of an archive; see make-archive")

# The same on every distribution, as users write this path into their -agentpath.
set(agent_folder lib/sampler)

install(TARGETS sampler_command RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
install(TARGETS sampler_library LIBRARY DESTINATION ${agent_folder})

set(page ${CMAKE_CURRENT_BINARY_DIR}/sampler.1.gz)
add_custom_command(OUTPUT ${page}
    COMMAND gzip -9nc ${PROJECT_SOURCE_DIR}/docs/sampler.1 > ${page}
    DEPENDS ${PROJECT_SOURCE_DIR}/docs/sampler.1
    VERBATIM)
add_custom_target(manual_page ALL DEPENDS ${page})
install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR}
    PATTERN sampler.1 EXCLUDE)

set(CPACK_PACKAGE_CONTACT "The sampler maintainers")
set(CPACK_PACKAGE_VENDOR "The sampler maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Sampling profiler for the JVM")
set(CPACK_PACKAGE_DESCRIPTION
    "An agent that samples CPU time, wall time, allocation and locks, and a command
that attaches it, draws flame graphs and ships profiles to Grafana Pyroscope.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_FILE_NAME sampler-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})

if(SAMPLER_BUNDLE)
    install(DIRECTORY ${SAMPLER_BUNDLE}/lib/ DESTINATION ${agent_folder})
    install(DIRECTORY ${SAMPLER_BUNDLE}/licenses DESTINATION ${CMAKE_INSTALL_DOCDIR})
    target_sources(sampler_library PRIVATE missing_from_musl.c)
    set(CPACK_GENERATOR TGZ)
else()
    set(CPACK_GENERATOR DEB)
    set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
    set(CPACK_DEBIAN_PACKAGE_SECTION java)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    # These two are loaded at run time, so dpkg-shlibdeps cannot see them.
    set(CPACK_DEBIAN_PACKAGE_DEPENDS "libunwind8 (>= 1.6), libcurl4 | libcurl3-gnutls")
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS "default-jre-headless | java8-runtime-headless")
endif()
include(CPack)
