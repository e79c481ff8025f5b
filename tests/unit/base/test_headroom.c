/* Limits as the kernel writes them, in a folder that stands in for the root. */
#include "check.h"
#include "evolvd/headroom.h"
#include "evolvd/memory.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static char root[64];

static void put(const char *name, const char *text) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *at = strchr(path + strlen(root), '/'); at; at = strchr(at + 1, '/')) {
        *at = '\0';
        (void)mkdir(path, 0700);
        *at = '/';
    }
    FILE *file = fopen(path, "we");
    REQUIRE(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}

static int make_root(void **state) {
    (void)state;
    (void)snprintf(root, sizeof root, "/tmp/evolvd-headroom-XXXXXX");
    REQUIRE(mkdtemp(root), "cannot make %s", root);
    put("proc/meminfo", "MemTotal:  1000 kB\nMemFree:  10 kB\nMemAvailable:  500 kB\n");
    put("proc/self/status", "VmRSS:\t 90 kB\nRssAnon:\t 2 kB\n");
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int remove_root(void **state) {
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void expect_room(uint64_t own_limit, uint64_t total, uint64_t unused) {
    ev_headroom room = ev_headroom_read(root, own_limit);
    assert_int_equal(room.total, total);
    assert_int_equal(room.free, unused);
}

TEST(a_given_limit_stands_in_for_the_host) {
    expect_room(0, 1024000, 512000);
    expect_room(5000000, 5000000, 5000000 - 2048);
    expect_room(1000, 1000, 0);
    assert_int_equal(ev_headroom_read("/nonexistent", 0).free, UINT64_MAX);
}

TEST(an_ancestors_limit_counts_and_its_cache_is_free) {
    put("proc/self/cgroup", "0::/system.slice/evolvd.service\n");
    put("sys/fs/cgroup/system.slice/evolvd.service/memory.max", "max\n");
    expect_room(0, 1024000, 512000);
    put("sys/fs/cgroup/system.slice/memory.max", "9000\n");
    put("sys/fs/cgroup/system.slice/memory.current", "8000\n");
    put("sys/fs/cgroup/system.slice/memory.stat", "anon 1\ninactive_file 300\nactive_file 20\n");
    expect_room(0, 9000, 1320);
    expect_room(5000000, 9000, 1320);
}

TEST(a_container_has_its_version_1_group_at_the_root) {
    put("proc/self/cgroup", "5:pids:/docker/abc\n4:memory:/docker/abc\n0::/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    expect_room(0, 1024000, 512000);
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "5000\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 400\n");
    expect_room(0, 7000, 2400);
}

TEST(claims_add_up_until_they_are_released) {
    ev_error error;
    ev_headroom_set_limit((uint64_t)1 << 30U);
    uint64_t most = ev_headroom_read("", (uint64_t)1 << 30U).free / 3 * 2;
    assert_false(ev_headroom_claim((uint64_t)8 << 31U, "a table", &error));
    assert_int_equal(error.code, EV_ERR_TOO_LARGE);
    assert_non_null(strstr(error.message, "a table needs 17.18 GB"));
    ASSERT_OK(ev_headroom_claim(most, "one", &error), error);
    assert_false(ev_headroom_claim(most, "another", &error));
    assert_int_equal(error.code, EV_ERR_NO_MEMORY);
    ev_headroom_release(most);
    ASSERT_OK(ev_headroom_claim(most, "another", &error), error);
    ev_headroom_release(most);
    assert_null(ev_allocate((size_t)1 << 31U, 1, &error));
    assert_int_equal(error.code, EV_ERR_NO_MEMORY);
    ev_headroom_set_limit(0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_given_limit_stands_in_for_the_host, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(an_ancestors_limit_counts_and_its_cache_is_free, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(a_container_has_its_version_1_group_at_the_root, make_root,
                                        remove_root),
        cmocka_unit_test(claims_add_up_until_they_are_released),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
