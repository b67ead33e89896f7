#include "symbolizer/object/archive.h"

#include "tests/support/support.h"

static void check_format(const char *format) {
    kp_test_shell("printf one >a.o && printf second >'a long name (with more).o' && "
                  "TZ=UTC touch -t 200109090146.40 *.o && rm -f lib.a && '%s' --format=%s qcSU "
                  "lib.a a.o a\\ *",
                  kp_test_tool("llvm-ar"), format);
    kp_bytes file = kp_test_read(kp_test_path("lib.a"));
    kp_test_seed("archive", file);
    kp_archive archive;
    kp_archive_member member;
    const char *listing = "";
    cr_assert(kp_archive_init(&archive, file));
    while (kp_archive_next(&archive, &member))
        if (member.modified == 1000000000)
            listing = kp_test_format("%s%.*s=%.*s;", listing, (int)member.name.size,
                                     member.name.data, (int)member.bytes.size, member.bytes.data);
    cr_assert_str_eq(listing, "a.o=one;a long name (with more).o=second;");
    cr_assert_not(archive.cursor.failed);

    cr_assert(kp_archive_init(&archive, kp_bytes_of(file.data, file.size - 3)));
    while (kp_archive_next(&archive, &member))
        continue;
    cr_assert(archive.cursor.failed);
}

Test(archive, lists_members_in_both_formats) {
    check_format("bsd");
    check_format("gnu");
}
