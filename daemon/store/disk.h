/* Files and folders, with failures as errors. `name` is what a message calls the file. */
#ifndef EVOLVD_STORE_DISK_H
#define EVOLVD_STORE_DISK_H

#include "evolvd/memory.h"

#include <dirent.h>

#define EV_DATABASE "evolvd.db"

/* Reports errno and returns false. */
bool ev_disk_fail(const char *action, const char *name, ev_error *error);

/* Creates it if it is absent. */
bool ev_folder_open(int parent, const char *name, int *folder, ev_error *error);
DIR *ev_folder_list(int folder, const char *name, ev_error *error);

/* Creates the directory and its parents, and keeps other evolvd processes out until `root` is
 * closed. */
bool ev_directory_claim(const char *directory, int *root, ev_error *error);

/* A path that SQLite cannot take for a URI. */
bool ev_database_path(const char *directory, const char *name, ev_buffer *path, ev_error *error);

bool ev_file_write(int file, const char *name, ev_bytes bytes, ev_error *error);
bool ev_file_map(int file, const char *name, ev_bytes *bytes, ev_error *error);

#endif
