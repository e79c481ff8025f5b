/* Prints the seconds that one reading of a file takes, as the daemon reads an upload: from mapping
 * it to having described and freed its columns. */
#include "evolvd/table.h"
#include "evolvd/parallel.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fprintf(stderr, "usage: bench_table FILE\n");
        return 2;
    }
    double start = ev_clock_seconds();
    int file = open(argv[1], O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    void *text = file >= 0 && fstat(file, &status) == 0
                     ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                     : MAP_FAILED;
    if (text == MAP_FAILED) {
        perror(argv[1]);
        return 1;
    }
    ev_error error;
    ev_table *table = ev_table_read((ev_bytes){text, (size_t)status.st_size}, NULL, &error);
    json_t *columns = table ? ev_table_describe(table, &error) : NULL;
    ev_table_free(table);
    if (!columns) {
        (void)fprintf(stderr, "%s: %s\n", argv[1], error.message);
        return 1;
    }
    json_decref(columns);
    printf("%.6f\n", ev_clock_seconds() - start);
    return 0;
}
