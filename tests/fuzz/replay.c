/* Stands in for libFuzzer: gives a target each of the files named. */
#include "tests/fuzz/fuzz.h"

#include <sys/stat.h>

enum {
    SKIPPED = 77
};

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        struct stat status;
        FILE *file = fopen(argv[i], "rb");
        REQUIRE(file && fstat(fileno(file), &status) == 0);
        size_t size = (size_t)status.st_size;
        uint8_t *data = malloc(size + 1);
        REQUIRE(data && fread(data, 1, size, file) == size);
        LLVMFuzzerTestOneInput(data, size);
        free(data);
        fclose(file);
    }
    return argc > 1 ? 0 : SKIPPED;
}
