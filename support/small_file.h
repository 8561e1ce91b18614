/* The kernel's small files. Not signal-safe. */
#pragma once

#include "support/common.h"

#include <fcntl.h>
#include <unistd.h>

/* Reads the file's start as a text, and keeps no descriptor. False if that is empty. */
static inline bool small_file_read(const char *path, char *text, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, capacity - 1);
    if (file >= 0)
        close(file);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}
