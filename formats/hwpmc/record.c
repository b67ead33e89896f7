#include "formats/hwpmc/record.h"

static const struct {
    const char *name;
    size_t fixed_size;
    bool has_text;
} types[KP_HWPMC_TYPE_COUNT] = {
    [KP_HWPMC_CLOSELOG] = {"CLOSELOG"},
    [KP_HWPMC_DROPNOTIFY] = {"DROPNOTIFY"},
    [KP_HWPMC_INITIALIZE] = {"INITIALIZE", sizeof(kp_hwpmc_initialize), true},
    [KP_HWPMC_PMCALLOCATE] = {"PMCALLOCATE", sizeof(kp_hwpmc_allocate)},
    [KP_HWPMC_PMCATTACH] = {"PMCATTACH", sizeof(kp_hwpmc_attach), true},
    [KP_HWPMC_PMCDETACH] = {"PMCDETACH", sizeof(kp_hwpmc_attach)},
    [KP_HWPMC_PROCCSW] = {"PROCCSW", sizeof(kp_hwpmc_switch)},
    [KP_HWPMC_PROCEXEC] = {"PROCEXEC", sizeof(kp_hwpmc_exec), true},
    [KP_HWPMC_PROCEXIT] = {"PROCEXIT", sizeof(kp_hwpmc_total)},
    [KP_HWPMC_PROCFORK] = {"PROCFORK", sizeof(kp_hwpmc_fork)},
    [KP_HWPMC_SYSEXIT] = {"SYSEXIT", sizeof(kp_hwpmc_word)},
    [KP_HWPMC_USERDATA] = {"USERDATA", sizeof(kp_hwpmc_word)},
    [KP_HWPMC_MAP_IN] = {"MAP_IN", offsetof(kp_hwpmc_map, end), true},
    [KP_HWPMC_MAP_OUT] = {"MAP_OUT", sizeof(kp_hwpmc_map)},
    [KP_HWPMC_CALLCHAIN] = {"CALLCHAIN", sizeof(kp_hwpmc_callchain)},
    [KP_HWPMC_PMCALLOCATEDYN] = {"PMCALLOCATEDYN", sizeof(kp_hwpmc_allocate), true},
    [KP_HWPMC_THR_CREATE] = {"THR_CREATE", sizeof(kp_hwpmc_thread), true},
    [KP_HWPMC_THR_EXIT] = {"THR_EXIT", sizeof(kp_hwpmc_word)},
    [KP_HWPMC_PROC_CREATE] = {"PROC_CREATE", sizeof(kp_hwpmc_process), true},
};

const char *kp_hwpmc_type_name(unsigned type) {
    return type < KP_HWPMC_TYPE_COUNT ? types[type].name : NULL;
}

bool kp_hwpmc_parse(kp_bytes bytes, unsigned abi, kp_hwpmc_record *record) {
    *record = (kp_hwpmc_record){.text = ""};
    kp_cursor cursor = kp_cursor_over(bytes, "an hwpmc record");
    kp_cursor_read(&cursor, &record->header, sizeof record->header);
    unsigned type = record->header.type;
    if (!kp_hwpmc_type_name(type))
        return !cursor.failed;

    bool is_old_exec = type == KP_HWPMC_PROCEXEC && abi == KP_HWPMC_OLDEST_ABI;
    kp_cursor_read(&cursor, &record->initialize,
                   is_old_exec ? offsetof(kp_hwpmc_exec, program) : types[type].fixed_size);
    record->rest = kp_bytes_of(cursor.data + cursor.offset, kp_cursor_left(&cursor));
    if (types[type].has_text)
        record->text = kp_cursor_string(&cursor);
    if (type == KP_HWPMC_CALLCHAIN && record->rest.size > KP_HWPMC_MAX_DEPTH * sizeof(uint64_t))
        return false;
    return !cursor.failed;
}

kp_hwpmc_mode kp_hwpmc_mode_of(uint32_t counter, unsigned abi) {
    return (kp_hwpmc_mode)(counter >> (abi == KP_HWPMC_OLDEST_ABI ? 12 : 16) & 3);
}
