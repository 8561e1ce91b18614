add_library(walker STATIC walk_end.c)
target_link_libraries(walker PUBLIC signal_safe support ${CMAKE_DL_LIBS})

add_subfolders()
