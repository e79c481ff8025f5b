#include "foreign.h"

#include <string.h>

typedef struct signature {
    const char *bytes;
    size_t size;
    const char *name;
} signature;

#define SIGNATURE(bytes, name) \
    { bytes, sizeof(bytes) - 1, name }

static const signature other_formats[] = {
    SIGNATURE("PK\x03\x04", "a zip archive or an xlsx or ods workbook"),
    SIGNATURE("\xd0\xcf\x11\xe0", "an xls workbook"),
    SIGNATURE("PAR1\x15", "a Parquet file"),
    SIGNATURE("ARROW1\0", "an Arrow file"),
    SIGNATURE("\x28\xb5\x2f\xfd", "compressed with zstd"),
    SIGNATURE("BZh91AY", "compressed with bzip2"),
    SIGNATURE("\xfd\x37zXZ", "compressed with xz"),
    SIGNATURE("7z\xbc\xaf", "a 7z archive"),
    SIGNATURE("\x1f\x8b", "compressed twice"),
    SIGNATURE("SQLite format 3", "an SQLite database"),
    SIGNATURE("\x89HDF", "an HDF5 file"),
    SIGNATURE("\x93NUMPY", "a NumPy array"),
    SIGNATURE("\x89PNG", "an image"),
    SIGNATURE("\xff\xd8\xff", "an image"),
    SIGNATURE("%PDF-", "a PDF document"),
    SIGNATURE("<?xml", "an XML document"),
    SIGNATURE("<!DOCTYPE", "a web page"),
    SIGNATURE("<!doctype", "a web page"),
    SIGNATURE("<html", "a web page"),
    SIGNATURE("@relation ", "an ARFF file"),
    SIGNATURE("@RELATION ", "an ARFF file"),
    SIGNATURE("version https://git-lfs", "a Git LFS pointer"),
};

bool ev_check_not_foreign(ev_bytes bytes, ev_error *error) {
    for (const signature *at = other_formats; at < other_formats + EV_COUNT_OF(other_formats);
         at++) {
        if (bytes.size >= at->size && memcmp(bytes.data, at->bytes, at->size) == 0) {
            ev_error_set(error, EV_ERR_BAD_TABLE, "the table is %s, which evolvd does not read",
                         at->name);
            ev_error_hint(error, "send CSV, plain or gzipped, or JSON rows");
            return false;
        }
    }
    return true;
}
