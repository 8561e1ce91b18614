# The commands that read profiles.
file(GLOB sources CONFIGURE_DEPENDS *.c query/*.c requests/*.c)
add_library(cli_profiles STATIC ${sources})
target_link_libraries(cli_profiles PUBLIC cli m)
