#include "tables.h"

#define ZLIB_CONST
#include <zlib.h>

static void append_gzip_member(ev_bytes plain, ev_buffer *out) {
    z_stream stream = {.next_in = plain.data, .avail_in = (uInt)plain.size};
    assert_int_equal(deflateInit2(&stream, 9, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY),
                     Z_OK);
    Bytef packed[4096];
    stream.next_out = packed;
    stream.avail_out = sizeof packed;
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    ev_buffer_append(out, packed, stream.total_out);
    deflateEnd(&stream);
}

TEST(gzip_is_read_whole_or_not_at_all) {
    ev_buffer packed = {0};
    append_gzip_member(BYTES("x,y\n1,a\n2"), &packed);
    append_gzip_member(BYTES("5,b\n"), &packed);
    reading given = {.bytes = ev_buffer_bytes(&packed)};
    expect_table(given, "x=1|25 y=<a>|<b>");
    for (size_t cut = 1; cut < 20; cut++) {
        given.bytes.size = packed.size - cut;
        expect_error(given, EV_ERR_BAD_TABLE, 0, "", "truncated");
    }
    packed.data[packed.size - 6]++;
    expect_error((reading){.bytes = ev_buffer_bytes(&packed)}, EV_ERR_BAD_TABLE, 0, "", "damaged");
    ev_buffer_free(&packed);
}

TEST(gzip_may_not_expand_without_limit) {
    static char zeros[1U << 20U];
    ev_buffer member = {0};
    ev_buffer packed = {0};
    append_gzip_member((ev_bytes){zeros, sizeof zeros}, &member);
    for (size_t i = 0; i < 300; i++) {
        ev_buffer_append(&packed, member.data, member.size);
    }
    expect_error((reading){.bytes = ev_buffer_bytes(&packed)}, EV_ERR_TOO_LARGE, 0, "", "256 MiB");
    ev_buffer_free(&member);
    ev_buffer_free(&packed);
}

TEST(other_encodings_are_named_marked_or_guessed) {
    expect_table((reading){.text = "x,y\n1,\xe9\x80\n", .query = "{'encoding':'Windows-1252'}"},
                 "x=1 y=<é€>");
    expect_table((reading){.bytes = BYTES("\xff\xfex\0\t\0y\0\n\0\x31\0\t\0\xe9\0")}, "x=1 y=<é>");
    expect_table((reading){.bytes = BYTES("x\0\t\0y\0\n\0\x31\0\t\0\xe9\0")}, "x=1 y=<é>");
    expect_table((reading){.bytes = BYTES("\0x\0\t\0y\0\n\0\x31\0\t\0\xe9")}, "x=1 y=<é>");
    expect_stored(NULL, "x,y\n1,caf\xe9\x80\n", "x=1 y=<café€> !encoding_guessed");
    expect_warning((reading){.text = "x,y\n1,caf\xe9\x80\n"}, "line 2 has \"1,café€\"");
    expect_error((reading){.text = "x,y\n1,\xe9\n", .query = "{'encoding':'ascii'}"},
                 EV_ERR_BAD_TABLE, 0, "", "line 2");
}

TEST(other_formats_are_named) {
    expect_error((reading){.text = "PK\x03\x04..."}, EV_ERR_BAD_TABLE, 0, "", "xlsx");
    expect_error((reading){.text = "PAR1\x15\x04"}, EV_ERR_BAD_TABLE, 0, "", "Parquet");
    expect_table((reading){.text = "PAR1,[PAR2]\n1,2\n"}, "PAR1=1 [PAR2]=2");
}

TEST(equal_overrides_have_one_form) {
    json_t *query = quoted_json("{'types':'z:number,a:b:category','missing':'x, -9,x',"
                                "'header':'No','delimiter':'tab','encoding':'Latin-1'}");
    ev_error error;
    json_t *parsed = ev_table_parse_overrides(query, &error);
    ASSERT_OK(parsed, error);
    char *text = json_dumps(parsed, JSON_COMPACT);
    assert_string_equal(text, "{\"delimiter\":\"\\t\",\"encoding\":\"latin1\",\"header\":false,"
                              "\"missing\":[\"-9\",\"x\"],"
                              "\"types\":{\"a:b\":\"category\",\"z\":\"number\"}}");
    json_t *again = ev_table_parse_overrides(parsed, &error);
    assert_true(json_equal(parsed, again));
    free(text);
    json_decref(again);
    json_decref(parsed);
    json_decref(query);
}

TEST(bad_overrides_are_refused_by_name) {
    static const char *const cases[][2] = {
        {"delimiter", "ab"}, {"delimiter", "\""},   {"decimal", ";"},
        {"header", "maybe"}, {"encoding", "morse"}, {"encoding", "ascii//IGNORE"},
        {"types", "x"},      {"types", "x:text"},   {"missing", "[[]]"},
        {"skip", "-1"},      {"date_order", "ydm"}, {"comment", "rem"},
        {"delimeter", ";"}};
    ev_error error;
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        json_t *query = json_pack("{ss}", cases[i][0], cases[i][1]);
        assert_null(ev_table_parse_overrides(query, &error));
        assert_string_equal(error.field, cases[i][0]);
        json_decref(query);
    }
    assert_string_equal(error.hint, "did you mean \"delimiter\"?");
    expect_error((reading){.text = "size\n1\n", .query = "{'types':'sise:number'}"},
                 EV_ERR_MISSING_COLUMN, 0, "sise", "\"size\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gzip_is_read_whole_or_not_at_all),
        cmocka_unit_test(gzip_may_not_expand_without_limit),
        cmocka_unit_test(other_encodings_are_named_marked_or_guessed),
        cmocka_unit_test(other_formats_are_named),
        cmocka_unit_test(equal_overrides_have_one_form),
        cmocka_unit_test(bad_overrides_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
