#pragma once

#include <stdio.h>

/* Prints any bytes as a valid JSON string, with its quotes. */
void print_json_string(FILE *stream, const char *text);
