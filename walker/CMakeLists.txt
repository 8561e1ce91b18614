add_library(walker STATIC)
target_link_libraries(walker PUBLIC signal_safe support ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
add_folder(walker SIGNAL_SAFE familiar_frames.c walker.c)
