/* The options that change how frames are spelled. */
#pragma once

#include <stdbool.h>

struct naming_style {
    bool annotate; /* ann */
    bool lines;
    bool signatures; /* sig */
    bool dotted;     /* dot */
    bool simple;
    bool library; /* lib */
    bool raw;
    bool no_hidden;
};
