# libunwind is loaded at run time; only its headers are needed here.
find_path(LIBUNWIND_INCLUDE_DIR libunwind.h REQUIRED)

target_sources(signal_safe_objects PRIVATE lookup.c rule.c)
target_sources(walker PRIVATE
    cfi_filter.c compiler.c demangle.c dynamic.c eh_frame.c files.c function_name.c imports.c
    layout.c library_hook.c loader.c module_table.c modules.c piece.c probe.c quiet_masks.c reader.c sections.c
    stubs.c symbol_table.c symbols.c name_cache.c unwind_library.c)
target_include_directories(walker PRIVATE ${LIBUNWIND_INCLUDE_DIR})

# The demangler alone comes out of libsupc++, and is not exported.
target_link_libraries(walker PUBLIC ZLIB::ZLIB Threads::Threads -l:libsupc++.a)
target_link_options(walker INTERFACE LINKER:--exclude-libs,libsupc++.a)
