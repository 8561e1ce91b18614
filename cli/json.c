#include "cli/json.h"

#include "support/utf8.h"

#include <string.h>

static bool is_plain(char byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

void print_json_string(FILE *stream, const char *text) {
    fputc('"', stream);
    for (size_t at = 0, size = strlen(text); at < size;) {
        size_t start = at;
        while (is_plain(text[at]))
            at++;
        fwrite(text + start, 1, at - start, stream);
        if (at == size)
            break;
        uint32_t character;
        at += utf8_decode(text + at, size - at, &character);
        if (character == '"' || character == '\\')
            fprintf(stream, "\\%c", (char)character);
        else if (character <= 0xffff)
            fprintf(stream, "\\u%04x", character);
        else
            fprintf(stream, "\\u%04x\\u%04x", 0xd7c0 + (character >> 10),
                    0xdc00 + (character & 0x3ff));
    }
    fputc('"', stream);
}
