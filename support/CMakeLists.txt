add_library(support STATIC)
add_folder(support SIGNAL_SAFE peek.c ring.c)
