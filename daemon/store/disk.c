#include "store/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool ev_disk_fail(const char *action, const char *name, ev_error *error) {
    return EV_FAIL(error, EV_ERR_STORAGE, "cannot %s %s: %s", action, name, strerror(errno));
}

bool ev_folder_open(int parent, const char *name, int *folder, ev_error *error) {
    if (mkdirat(parent, name, 0700) != 0 && errno != EEXIST) {
        return ev_disk_fail("create", name, error);
    }
    *folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *folder >= 0 || ev_disk_fail("open", name, error);
}

DIR *ev_folder_list(int folder, const char *name, ev_error *error) {
    int listing = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = listing < 0 ? NULL : fdopendir(listing);
    if (!entries) {
        (void)ev_disk_fail("list", name, error);
        close(listing);
    }
    return entries;
}

/* Failures show when the directory itself is created. */
static void make_parents(char *path) {
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (slash[strspn(slash, "/")]) {
            *slash = '\0';
            (void)mkdir(path, 0755);
            *slash = '/';
        }
    }
}

bool ev_directory_claim(const char *directory, int *root, ev_error *error) {
    char *path = ev_duplicate_text(directory, error);
    if (!path) {
        return false;
    }
    make_parents(path);
    free(path);
    if (!ev_folder_open(AT_FDCWD, directory, root, error)) {
        return false;
    }
    if (flock(*root, LOCK_EX | LOCK_NB) != 0) {
        return errno == EWOULDBLOCK
                   ? EV_FAIL(error, EV_ERR_CONFLICT, "another evolvd is using %s", directory)
                   : ev_disk_fail("lock", directory, error);
    }
    /* A new directory's own name must last too, if we may so much as read its parent. */
    int parent = openat(*root, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0) {
        (void)fsync(parent);
        close(parent);
    }
    return true;
}

bool ev_database_path(const char *directory, const char *name, ev_buffer *path, ev_error *error) {
    ev_buffer_printf(path, "%s%s/%s", directory[0] == '/' ? "" : "./", directory, name);
    return ev_buffer_check(path, error);
}

bool ev_file_write(int file, const char *name, ev_bytes bytes, ev_error *error) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(file, (const char *)bytes.data + done, bytes.size - done);
        if (written < 0 && errno != EINTR) {
            return ev_disk_fail("write to", name, error);
        }
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

bool ev_file_map(int file, const char *name, ev_bytes *bytes, ev_error *error) {
    struct stat status;
    if (fstat(file, &status) != 0) {
        return ev_disk_fail("read", name, error);
    }
    size_t size = (size_t)status.st_size;
    const void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : "";
    if (data == MAP_FAILED) {
        return ev_disk_fail("map", name, error);
    }
    *bytes = (ev_bytes){data, size};
    return true;
}
