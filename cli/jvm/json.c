#include "cli/jvm/json.h"

#include "support/utf8.h"

#include <string.h>

void print_json_string(FILE *stream, const char *text) {
    fputc('"', stream);
    for (size_t at = 0, size = strlen(text); at < size;) {
        uint32_t character;
        at += utf8_decode(text + at, size - at, &character);
        if (character == '"' || character == '\\')
            fprintf(stream, "\\%c", (char)character);
        else if (character >= ' ' && character <= '~')
            fputc((char)character, stream);
        else if (character <= 0xffff)
            fprintf(stream, "\\u%04x", character);
        else
            fprintf(stream, "\\u%04x\\u%04x", 0xd7c0 + (character >> 10),
                    0xdc00 + (character & 0x3ff));
    }
    fputc('"', stream);
}
