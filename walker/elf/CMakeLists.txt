# The demangler alone comes out of libsupc++, and is not exported.
target_link_libraries(walker PUBLIC -l:libsupc++.a)
target_link_options(walker INTERFACE LINKER:--exclude-libs,libsupc++.a)
add_folder(walker)
