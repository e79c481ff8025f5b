#include "foreign.h"

#include "evolvd/table.h"
#include "table/cell.h"

#include <string.h>
#include <strings.h>

typedef struct signature {
    size_t offset;
    const char *mark;
    size_t size;
    const char *name;
    const char *hint;
} signature;

#define AT(offset, mark) offset, mark, sizeof(mark) - 1
#define STARTS(mark) AT(0, mark)
#define PANDAS(reader) "convert it, as in pandas." reader "(FILE).to_csv('table.csv', index=False)"

static const char save_as[] = "save it as xlsx or CSV";
static const char unpack[] = "unpack it, and send the table plain or with gzip, zstd or zip";
static const char from_r[] = "in R, load it and use write.csv(x, 'table.csv', row.names = FALSE)";
static const char from_numpy[] = "convert it, as in numpy.savetxt('table.csv', x, delimiter=',')";
static const char send_table[] =
    "send CSV or other delimited text, xlsx, JSON rows, JSON Lines, ARFF or LIBSVM";
static const char download[] =
    "if it was downloaded, fetch the raw file rather than the page that shows it";

static const signature binary_formats[] = {
    {STARTS("PAR1"), "a Parquet file", PANDAS("read_parquet")},
    {STARTS("ARROW1"), "an Arrow or Feather file", PANDAS("read_feather")},
    {STARTS("FEA1"), "a Feather file", PANDAS("read_feather")},
    {STARTS("\xff\xff\xff\xff"), "an Arrow stream",
     "convert it with pyarrow.ipc.open_stream and pyarrow.csv.write_csv"},
    {STARTS("ORC"), "an ORC file", PANDAS("read_orc")},
    {STARTS("Obj\1"), "an Avro file", "convert it to JSON Lines, as in: fastavro FILE"},
    {STARTS("\xd0\xcf\x11\xe0"), "an xls workbook, or a workbook with a password",
     "save it as xlsx or CSV, with no password"},
    {STARTS("SQLite format 3"), "an SQLite database",
     "export a table, as in: sqlite3 -csv -header FILE 'SELECT * FROM t'"},
    {AT(8, "DUCK"), "a DuckDB database", "export a table, as in: COPY t TO 'table.csv'"},
    {AT(4, "Standard Jet DB"), "an Access database", "export a table as xlsx or CSV"},
    {AT(4, "Standard ACE DB"), "an Access database", "export a table as xlsx or CSV"},
    {STARTS("\x89HDF"), "an HDF5 file", PANDAS("read_hdf")},
    {STARTS("CDF\1"), "a NetCDF file", "convert it with xarray's to_dataframe().to_csv()"},
    {STARTS("CDF\2"), "a NetCDF file", "convert it with xarray's to_dataframe().to_csv()"},
    {STARTS("MATLAB "), "a MATLAB file", "in MATLAB, use writetable or writematrix"},
    {STARTS("\x93NUMPY"), "a NumPy array", from_numpy},
    {STARTS("\x80\2"), "a Python pickle", PANDAS("read_pickle")},
    {STARTS("\x80\3"), "a Python pickle", PANDAS("read_pickle")},
    {STARTS("\x80\4"), "a Python pickle", PANDAS("read_pickle")},
    {STARTS("\x80\5"), "a Python pickle", PANDAS("read_pickle")},
    {STARTS("RDX2\n"), "an RData file", from_r},
    {STARTS("RDX3\n"), "an RData file", from_r},
    {STARTS("X\n\0\0\0"), "an R object (RDS)", from_r},
    {STARTS("$FL2"), "an SPSS file", PANDAS("read_spss")},
    {STARTS("$FL3"), "an SPSS file", PANDAS("read_spss")},
    {STARTS("<stata_dta>"), "a Stata file", PANDAS("read_stata")},
    {STARTS("\x71\2\1\0"), "a Stata file", PANDAS("read_stata")},
    {STARTS("\x72\2\1\0"), "a Stata file", PANDAS("read_stata")},
    {STARTS("\x73\2\1\0"), "a Stata file", PANDAS("read_stata")},
    {AT(12, "\xc2\xea\x81\x60\xb3\x14\x11\xcf"), "a SAS file", PANDAS("read_sas")},
    {AT(4, "1AY&SY"), "compressed with bzip2", unpack},
    {STARTS("\xfd\x37zXZ"), "compressed with xz", unpack},
    {STARTS("\4\x22\x4d\x18"), "compressed with lz4", unpack},
    {STARTS("\x1f\x9d"), "compressed with compress (.Z)", unpack},
    {STARTS("7z\xbc\xaf"), "a 7z archive", unpack},
    {STARTS("Rar!\x1a"), "a RAR archive", unpack},
    {AT(257, "ustar"), "a tar archive", unpack},
    {STARTS("\x89PNG"), "a PNG image", send_table},
    {STARTS("\xff\xd8\xff"), "a JPEG image", send_table},
    {STARTS("GIF8"), "a GIF image", send_table},
    {STARTS("II*\0"), "a TIFF image", send_table},
    {STARTS("MM\0*"), "a TIFF image", send_table},
    {AT(8, "WEBP"), "a WebP image", send_table},
    {AT(4, "ftyp"), "an image or a video", send_table},
    {STARTS("\177ELF"), "a program", send_table},
};

/* Matched in any case, after any blanks. */
static const signature text_formats[] = {
    {STARTS("<!DOCTYPE html"), "a web page (HTML)", download},
    {STARTS("<html"), "a web page (HTML)", download},
    {STARTS("<table>"), "an HTML table", "open it in a spreadsheet, and save it as xlsx or CSV"},
    {STARTS("<table "), "an HTML table", "open it in a spreadsheet, and save it as xlsx or CSV"},
    {STARTS("<?xml"), "an XML document", PANDAS("read_xml")},
    {STARTS("<!DOCTYPE"), "an XML document", PANDAS("read_xml")},
    {STARTS("{\\rtf"), "an RTF document", "save it as plain text"},
    {STARTS("%%MatrixMarket"), "a Matrix Market file",
     "convert it with scipy.io.mmread and sklearn.datasets.dump_svmlight_file"},
    {STARTS("version https://git-lfs"), "a Git LFS pointer", "fetch the file with git lfs pull"},
};

/* These start with text, and go on in binary. */
static const signature mixed_formats[] = {
    {STARTS("%PDF-"), "a PDF document", send_table},
    {STARTS("HEADER RECORD*******LIB"), "a SAS transport file", PANDAS("read_sas")},
};

static const struct {
    const char *member, *name, *hint;
} archive_formats[] = {
    {"META-INF/manifest.xml", "an OpenDocument file, such as an ods workbook", save_as},
    {"xl/workbook.bin", "an xlsb workbook", save_as},
    {"Index/Document.iwa", "a Numbers document", "export it as xlsx or CSV"},
    {"word/document.xml", "a Word document", send_table},
    {"ppt/presentation.xml", "a PowerPoint presentation", send_table},
    {"arr_0.npy", "a NumPy archive", from_numpy},
};

static bool refuse(const char *name, const char *hint, ev_error *error) {
    ev_error_set(error, EV_ERR_BAD_TABLE, "the table is %s, which evolvd does not read", name);
    ev_error_hint(error, "%s", hint);
    return false;
}

static bool check_marks(ev_bytes bytes, const signature *marks, size_t count, bool any_case,
                        ev_error *error) {
    for (const signature *at = marks; at < marks + count; at++) {
        if (bytes.size < at->offset + at->size) {
            continue;
        }
        const char *found = (const char *)bytes.data + at->offset;
        if ((any_case ? strncasecmp(found, at->mark, at->size)
                      : memcmp(found, at->mark, at->size)) == 0) {
            return refuse(at->name, at->hint, error);
        }
    }
    return true;
}

static bool has_control_bytes(ev_bytes bytes) {
    enum { SAMPLE = 4096 };
    const unsigned char *start = bytes.data;
    for (size_t i = 0; i < ev_min_size(bytes.size, SAMPLE); i++) {
        if (start[i] < ' ' && start[i] != '\t' && start[i] != '\n' && start[i] != '\r') {
            return true;
        }
    }
    return false;
}

bool ev_check_not_foreign_binary(ev_bytes bytes, ev_error *error) {
    return check_marks(bytes, mixed_formats, EV_COUNT_OF(mixed_formats), false, error) &&
           (!has_control_bytes(bytes) ||
            check_marks(bytes, binary_formats, EV_COUNT_OF(binary_formats), false, error));
}

bool ev_check_not_foreign_text(ev_bytes bytes, ev_error *error) {
    ev_cell text = ev_cell_trimmed((ev_cell){.text = bytes.data, .size = bytes.size});
    return check_marks((ev_bytes){text.text, text.size}, text_formats, EV_COUNT_OF(text_formats),
                       true, error) &&
           ev_check_json_is_bare(bytes, EV_ERR_BAD_TABLE, error);
}

bool ev_check_not_foreign_archive(const ev_archive *archive, ev_error *error) {
    for (size_t i = 0; i < EV_COUNT_OF(archive_formats); i++) {
        if (ev_archive_has(archive, archive_formats[i].member)) {
            return refuse(archive_formats[i].name, archive_formats[i].hint, error);
        }
    }
    return true;
}
