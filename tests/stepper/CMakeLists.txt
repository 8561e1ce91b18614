# Only x86-64 lets a program single-step itself; on AArch64, qemu's -singlestep does that job.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    add_library(stepper MODULE stepper.c)
    target_link_libraries(stepper PRIVATE agent)
    target_link_options(stepper PRIVATE "LINKER:-z,now,--gc-sections")
endif()
