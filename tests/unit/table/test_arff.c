#include "tables.h"

#define HEAD "@relation r\n@attribute x numeric\n@attribute y {a,b}\n@data\n"

TEST(declared_types_hold) {
    expect_table((reading){.text = "% about\r\n\r\n@RELATION 'a b'\r\n"
                                   "@ATTRIBUTE 'size, cm'\tREAL [0,9] % note\r\n"
                                   "@attribute \"it's\"{0, 1}\r\n@attribute zip string\r\n"
                                   "@attribute n integer\r\n@DATA\r\n"
                                   "1.234, 1, 10115, 007 % note\r\n% note\r\n?,?,?,-2\r\n"},
                 "size, cm=1.234|~ it's=<1>|~ zip=<10115>|~ n=7|-2");
    expect_table((reading){.text = "@relation r\n@attribute x {1,2}\n@data\n2\n1\n",
                           .query = "{'types':'x:number'}"},
                 "x=2|1");
}

TEST(values_are_quoted_or_not) {
    expect_table((reading){.text =
                               "@relation r\n@attribute c {'a,b', 'it\\'s',\n new york, NA, '?'}\n"
                               "@attribute s string\n@data\n'a,b','50% \\\\ \\n.'\n"
                               "\"it's\",'{x}'\nnew york,\"}\"\nNA,?\n'?',''\n"},
                 "c=<a,b>|<it's>|<new york>|<NA>|<?> s=<50% \\ \n.>|<{x}>|<}>|~|~");
    expect_table((reading){.text = HEAD "1 a\n2\tb\n3,a,\n"}, "x=1|2|3 y=<a>|<b>|<a>");
}

TEST(sparse_rows_leave_out_zeros_and_first_values) {
    expect_table((reading){.text = HEAD "{1 b}\n{0 2.5}\n{}\n{1 'b', 0 ?}\n4,b\n"},
                 "x=0|2.5|0|~|4 y=<b>|<a>|<a>|<b>|<b>");
}

TEST(weights_become_a_column) {
    expect_table((reading){.text = HEAD "1,a,{2.5}\n2,b\n{0 3}, {4}\n"},
                 "x=1|2|3 y=<a>|<b>|<a> instance_weight=2.5|1|4 !instance_weights");
}

/* 31 January 2024 is day 19753. */
TEST(dates_follow_their_patterns) {
    expect_table(
        (reading){.text = "@relation r\n@attribute iso date\n@attribute us date MM/dd/yy\n"
                          "@attribute packed date yyyyddMM\n"
                          "@attribute long date \"d MMM yyyy 'at' h:mm a Z\"\n@data\n"
                          "2024-01-31T12:00:00,02/01/24,20240102,'1 Feb 2024 at 7:00 PM +0100'\n"
                          "?,01/01/70,19700201,'1 Jan 1970 at 12:00 AM +0000'\n"},
        "iso=19753.5|~ us=19754|0 packed=19754|1 long=19754.75|0");
    expect_error((reading){.text = "@relation r\n@attribute d date yyyy-MM-dd\n@data\n2023-02-29"},
                 EV_ERR_BAD_TABLE, 1, "d", "line 4");
}

TEST(faults_are_placed) {
    static const struct {
        const char *text;
        int64_t row;
        const char *column, *words;
    } cases[] = {
        {HEAD "1,a\n2,c\n", 2, "y", "line 6 has \"c\", which is not among"},
        {HEAD "1,a\nbig,a\n", 2, "x", "big"},
        {HEAD "1\n", 1, "", "has 1 value,"},
        {HEAD "1,a,b\n", 1, "", "more values"},
        {HEAD "1,'a\n", 1, "", "never closed"},
        {HEAD "{2 1}\n", 1, "", "index from 0 to 1"},
        {HEAD "{0 1\n", 1, "", "or }"},
        {HEAD "{0 1, 0 2}\n", 1, "", "twice"},
        {HEAD, 0, "", "no rows"},
        {"@relation r\n@attribute x real\n", 0, "", "@data"},
        {"@relation r\n@attribute x relational\n", 0, "", "\"relational\""},
        {"@relation r\n@attribute x real\n@attribute x real\n", 0, "", "line 3"},
        {"@relation r\n@attribute x {a,\n", 0, "", "never closed"},
    };
    for (size_t i = 0; i < EV_COUNT_OF(cases); i++) {
        expect_error((reading){.text = cases[i].text}, EV_ERR_BAD_TABLE, cases[i].row,
                     cases[i].column, cases[i].words);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(declared_types_hold),
        cmocka_unit_test(values_are_quoted_or_not),
        cmocka_unit_test(sparse_rows_leave_out_zeros_and_first_values),
        cmocka_unit_test(weights_become_a_column),
        cmocka_unit_test(dates_follow_their_patterns),
        cmocka_unit_test(faults_are_placed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
