#include "symbolizer/names/cache.h"

#include "base/process.h"
#include "tests/support/support.h"

#include <unistd.h>

static void choose_folder(void) {
    setenv("XDG_CACHE_HOME", kp_test_path("caches"), 1);
    unsetenv("KPROF_CACHE");
}

TestSuite(cache, .init = choose_folder);

// Each of these is a run of its own.
static void store(const char *id, uint64_t fingerprint, const char *text) {
    kp_cache cache;
    kp_cache_init(&cache, kp_test_log());
    kp_cache_write(&cache, &(kp_cache_key){kp_bytes_of_string(id), 1, fingerprint},
                   kp_bytes_of_string(text));
    kp_cache_deinit(&cache);
}

static const char *fetch(const char *id, uint64_t fingerprint) {
    kp_cache cache;
    kp_buffer storage = {0};
    kp_bytes payload;
    kp_cache_init(&cache, NULL);
    bool found = kp_cache_read(&cache, &(kp_cache_key){kp_bytes_of_string(id), 1, fingerprint},
                               &storage, &payload);
    const char *text = found ? kp_test_format("%.*s", (int)payload.size, payload.data) : "absent";
    kp_buffer_deinit(&storage);
    kp_cache_deinit(&cache);
    return text;
}

Test(cache, an_entry_needs_its_id_and_fingerprint) {
    store("a", 1, "first");
    cr_assert_str_eq(fetch("a", 1), "first");
    cr_assert_str_eq(fetch("a", 2), "absent");
    cr_assert_str_eq(fetch("b", 1), "absent");
    store("a", 2, "second");
    cr_assert_str_eq(fetch("a", 2), "second");
    cr_assert_str_eq(kp_test_shell("ls -A caches/kprof/names"), "61-0000000000000001.names\n");
}

Test(cache, damage_is_noticed_and_mended) {
    static const char name[] = "caches/kprof/names/61-0000000000000001.names";
    store("a", 1, "names");
    kp_bytes file = kp_test_read(kp_test_path(name));
    for (size_t i = 0; i < file.size; i++) {
        kp_test_write(name, kp_bytes_of(file.data, i));
        cr_assert_str_eq(fetch("a", 1), "absent");
        ((uint8_t *)file.data)[i] ^= 1;
        kp_test_write(name, file);
        cr_assert_str_eq(fetch("a", 1), "absent");
        ((uint8_t *)file.data)[i] ^= 1;
    }
    kp_test_shell("rm %s && mkfifo %s", name, name);
    cr_assert_str_eq(fetch("a", 1), "absent");
    store("a", 1, "names");
    cr_assert_str_eq(fetch("a", 1), "names");
}

Test(cache, the_least_recently_used_go_first) {
    const char *text = kp_test_format("%900s", "");
    setenv("KPROF_CACHE", "2K", 1);
    store("a", 1, text);
    store("b", 1, text);
    kp_test_shell("cd caches/kprof/names && touch -t 202001010000 61* .x.names.1-0.part notes && "
                  "touch -t 202101010000 62*");
    cr_assert_str_eq(fetch("a", 1), text);
    store("c", 1, text);
    cr_assert_str_eq(kp_test_shell("ls -A caches/kprof/names | cut -c1-2"), "61\n63\nno\n");
}

Test(cache, can_be_off_or_unwritable) {
    setenv("KPROF_CACHE", "off", 1);
    store("a", 1, "names");
    cr_assert_neq(access(kp_test_path("caches"), F_OK), 0);
    unsetenv("KPROF_CACHE");
    kp_test_write("caches", kp_bytes_of_string("a file"));
    store("a", 1, "names");
    cr_assert_str_eq(fetch("a", 1), "absent");
    cr_assert_null(strstr(kp_test_logged(), "warning"));
    setenv("KPROF_CACHE", "lots", 1);
    store("a", 1, "names");
    kp_assert_contains(kp_test_logged(), "KPROF_CACHE is 'lots'");
}

Test(cache, lies_under_home_by_default) {
    setenv("XDG_CACHE_HOME", "relative", 1);
    setenv("HOME", kp_test_path("home"), 1);
    store("a", 1, "names");
#ifdef __APPLE__
    kp_assert_contains(kp_test_shell("ls home/Library/Caches/kprof/names"), ".names");
#else
    kp_assert_contains(kp_test_shell("ls home/.cache/kprof/names"), ".names");
#endif
}

Test(cache, a_reader_sees_one_whole_entry_while_others_write) {
    const char *texts[] = {kp_test_format("%50000s", "one"), kp_test_format("%30000s", "two")};
    store("a", 1, texts[0]);
    pid_t writers[2];
    for (size_t i = 0; i < 2; i++) {
        if ((writers[i] = fork()) != 0)
            continue;
        for (int round = 0; round < 30; round++)
            store("a", 1, texts[i]);
        _exit(0);
    }
    for (int round = 0; round < 60; round++) {
        const char *text = fetch("a", 1);
        cr_expect(strcmp(text, texts[0]) == 0 || strcmp(text, texts[1]) == 0);
    }
    cr_assert_eq(kp_wait_for(writers[0]) | kp_wait_for(writers[1]), 0);
}
