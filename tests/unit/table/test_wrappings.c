#include "tables.h"

#include <zstd.h>

static void append_frame(ev_bytes plain, ev_buffer *out) {
    char packed[4096];
    ZSTD_CCtx *stream = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(stream, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(stream, packed, sizeof packed, plain.data, plain.size);
    assert_false(ZSTD_isError(size));
    ev_buffer_append(out, packed, size);
    ZSTD_freeCCtx(stream);
}

TEST(zstd_is_read_whole_or_not_at_all) {
    ev_buffer packed = {0};
    ev_buffer_append(&packed, "\x50\x2a\x4d\x18\2\0\0\0ab", 10); /* a skippable frame */
    append_frame(BYTES("x,y\n1,a\n2"), &packed);
    size_t first_frames = packed.size;
    append_frame(BYTES("5,b\n"), &packed);
    reading given = {.bytes = ev_buffer_bytes(&packed)};
    expect_table(given, "x=1|25 y=<a>|<b>");
    while (--given.bytes.size > first_frames) {
        expect_error(given, EV_ERR_BAD_TABLE, 0, "", "truncated");
    }
    packed.data[packed.size - 6]++;
    expect_error((reading){.bytes = ev_buffer_bytes(&packed)}, EV_ERR_BAD_TABLE, 0, "", "damaged");
    ev_buffer twice = {0};
    append_frame(ev_buffer_bytes(&packed), &twice);
    expect_error((reading){.bytes = ev_buffer_bytes(&twice)}, EV_ERR_BAD_TABLE, 0, "", "twice");
    ev_buffer_free(&twice);
    ev_buffer_free(&packed);
}

/* Some of the sizes end just where the reader's chunk does. */
TEST(zstd_expands_up_to_the_limit) {
    static char text[1U << 17U];
    for (size_t i = 0; i < sizeof text; i++) {
        text[i] = i % 2 ? '\n' : '7';
    }
    for (size_t size = sizeof text / 4; size <= sizeof text; size += sizeof text / 8) {
        ev_buffer packed = {0};
        ev_error error;
        append_frame((ev_bytes){text, size}, &packed);
        ev_read_options options = {.max_expanded_bytes = size};
        ev_table *table = ev_table_read(ev_buffer_bytes(&packed), &options, &error);
        ASSERT_OK(table, error);
        assert_int_equal(table->rows, size / 2);
        options.max_expanded_bytes--;
        assert_null(ev_table_read(ev_buffer_bytes(&packed), &options, &error));
        assert_int_equal(error.code, EV_ERR_TOO_LARGE);
        ev_table_free(table);
        ev_buffer_free(&packed);
    }
}

TEST(foreign_formats_are_named) {
    const struct {
        ev_bytes bytes;
        const char *words;
    } cases[] = {
        {BYTES("ARROW1\0\0"), "Arrow"},
        {BYTES("ORC\x11\0"), "ORC"},
        {BYTES("Obj\1\4"), "Avro"},
        {BYTES("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), "xls "},
        {BYTES("\x89HDF\r\n\x1a\n"), "HDF5"},
        {BYTES("\x93NUMPY\1\0"), "NumPy"},
        {BYTES("RDX3\nX\n\0\0"), "RData"},
        {BYTES("$FL2@(#) SPSS\2\0"), "SPSS"},
        {BYTES("<stata_dta><header>\2\0"), "Stata"},
        {BYTES("HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!"), "SAS"},
        {BYTES("7z\xbc\xaf\x27\x1c"), "7z"},
        {BYTES("%PDF-1.7\n"), "PDF"},
        {BYTES("\x89PNG\r\n\x1a\n"), "image"},
        {BYTES("\xef\xbb\xbf\n <!DocType HTML>\n<p>"), "web page"},
        {BYTES("\xff\xfe<\0?\0x\0m\0l\0"), "XML"},
    };
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        expect_error((reading){.bytes = cases[i].bytes}, EV_ERR_BAD_TABLE, 0, "", cases[i].words);
    }
    expect_table((reading){.text = "ORC,GIF8\n1,2\n"}, "ORC=1 GIF8=2");
    expect_table((reading){.text = "<html>,n\na,2\n", .query = "{'format':'csv'}"},
                 "<html>=<a> n=2");
}

TEST(json_in_a_fence_or_behind_a_comment_is_named) {
    static const char *const cases[][2] = {
        {"```json\n[{\"a\": 1}]\n```\n", "Markdown fence"},
        {"Here it is:\r\n\r\n```\r\n{\"a\": 1}\r\n```", "Markdown fence"},
        {"```json{\"rows\": []}```", "Markdown fence"},
        {"// rows\n[{\"a\": 1}]", "comment"},
        {"# rows\n{\"a\": 1}\n{\"a\": 2}\n", "comment"},
        {"/* two\nlines */ {\"rows\": []}", "comment"},
        {"[\n// first\n{\"a\": 1}]", "comment"},
    };
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        expect_error((reading){.text = cases[i][0]}, EV_ERR_BAD_TABLE, 0, "", cases[i][1]);
    }
    expect_table((reading){.text = "# note\n[id],b\n1,2\n"}, "[id]=1 b=2");
    expect_table((reading){.text = "/*,b\n1,2\n"}, "/*=1 b=2");
}

TEST(a_given_format_is_not_guessed) {
    expect_table((reading){.text = "{a},b\n1,2\n", .query = "{'format':'delimited'}"}, "{a}=1 b=2");
    expect_error((reading){.text = "a,b\n1,2\n", .query = "{'format':'xlsx'}"}, EV_ERR_INVALID, 0,
                 "", "is text");
    expect_error((reading){.text = "a,b\n1,2\n", .query = "{'format':'json'}"}, EV_ERR_MALFORMED, 0,
                 "", "list of rows");
}

TEST(tables_from_the_first_version_keep_their_format) {
    ev_error error;
    ev_table *table =
        ev_table_read(BYTES("1 1:5\n2 1:6\n"), &(ev_read_options){.accepted = json_null()}, &error);
    ASSERT_OK(table, error);
    assert_int_equal(table->column_count, 1);
    ev_table_free(table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zstd_is_read_whole_or_not_at_all),
        cmocka_unit_test(zstd_expands_up_to_the_limit),
        cmocka_unit_test(foreign_formats_are_named),
        cmocka_unit_test(json_in_a_fence_or_behind_a_comment_is_named),
        cmocka_unit_test(a_given_format_is_not_guessed),
        cmocka_unit_test(tables_from_the_first_version_keep_their_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
