/* Runs a target on the files that are named, in builds without libFuzzer. */
#include "fuzz.h"

#include <sys/stat.h>

static void replay(const char *path) {
    struct stat status;
    FILE *file = fopen(path, "rb");
    HOLDS(file && fstat(fileno(file), &status) == 0, "cannot open %s", path);
    size_t size = (size_t)status.st_size;
    /* The exact size lets a sanitizer see a read past the end. */
    uint8_t *data = malloc(size > 0 ? size : 1);
    HOLDS(data && fread(data, 1, size, file) == size && fclose(file) == 0, "cannot read %s", path);
    (void)fprintf(stderr, "%s\n", path);
    (void)LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int count, char **arguments) {
    if (count < 2) {
        (void)fprintf(stderr, "Usage: %s FILE...\n", arguments[0]);
        return EXIT_FAILURE;
    }
    for (int i = 1; i < count; i++) {
        replay(arguments[i]);
    }
    return EXIT_SUCCESS;
}
