#include "formats/hwpmc/describe.h"

#include "base/text.h"
#include "formats/hwpmc/record.h"

#include <inttypes.h>

static void describe_chain(const kp_hwpmc_record *record, kp_buffer *text) {
    const kp_hwpmc_callchain *chain = &record->callchain;
    kp_buffer_printf(text, " pid=%d tid=%u counter=%#x cpu=%u flags=%#x", chain->pid, chain->tid,
                     chain->counter, chain->cpu, chain->flags);
    for (size_t i = 0; i < record->rest.size / sizeof(uint64_t); i++)
        kp_buffer_printf(text, " %#" PRIx64, kp_load_u64(record->rest.data + 8 * i));
}

static void describe_fields(const kp_hwpmc_record *record, unsigned abi, kp_buffer *text) {
    switch (record->header.type) {
    case KP_HWPMC_INITIALIZE:
        kp_buffer_printf(text, " version=%#x cpu_type=%#x tick_rate=%" PRIu64 " time=%" PRIu64,
                         record->initialize.version, record->initialize.cpu_type,
                         record->initialize.tick_rate, record->initialize.unix_seconds);
        break;
    case KP_HWPMC_PMCALLOCATE:
    case KP_HWPMC_PMCALLOCATEDYN:
        kp_buffer_printf(text, " counter=%#x event=%#x flags=%#x period=%" PRIu64,
                         record->allocate.counter, record->allocate.event, record->allocate.flags,
                         record->allocate.period);
        break;
    case KP_HWPMC_PMCATTACH:
    case KP_HWPMC_PMCDETACH:
        kp_buffer_printf(text, " pid=%d counter=%#x", record->attach.pid, record->attach.counter);
        break;
    case KP_HWPMC_PROCCSW:
        kp_buffer_printf(text, " pid=%d tid=%u counter=%#x count=%" PRIu64,
                         record->context_switch.pid, record->context_switch.tid,
                         record->context_switch.counter, record->context_switch.count);
        break;
    case KP_HWPMC_PROCEXEC:
        if (abi == KP_HWPMC_OLDEST_ABI)
            kp_buffer_printf(text, " pid=%d entry=%#" PRIx64, record->exec.pid,
                             record->exec.loader);
        else
            kp_buffer_printf(text, " pid=%d loader=%#" PRIx64 " base=%#" PRIx64, record->exec.pid,
                             record->exec.loader, record->exec.program);
        break;
    case KP_HWPMC_PROCEXIT:
        kp_buffer_printf(text, " pid=%d counter=%#x count=%" PRIu64, record->total.pid,
                         record->total.counter, record->total.count);
        break;
    case KP_HWPMC_PROCFORK:
        kp_buffer_printf(text, " pid=%d parent=%d", record->fork.pid, record->fork.parent_pid);
        break;
    case KP_HWPMC_SYSEXIT:
    case KP_HWPMC_THR_EXIT:
    case KP_HWPMC_USERDATA:
        kp_buffer_printf(text, " %u", record->word.value);
        break;
    case KP_HWPMC_MAP_IN:
    case KP_HWPMC_MAP_OUT:
        kp_buffer_printf(text, " pid=%d start=%#" PRIx64, record->map.pid, record->map.start);
        if (record->header.type == KP_HWPMC_MAP_OUT)
            kp_buffer_printf(text, " end=%#" PRIx64, record->map.end);
        break;
    case KP_HWPMC_CALLCHAIN:
        describe_chain(record, text);
        break;
    case KP_HWPMC_THR_CREATE:
        kp_buffer_printf(text, " pid=%d tid=%u", record->thread.pid, record->thread.tid);
        break;
    case KP_HWPMC_PROC_CREATE:
        kp_buffer_printf(text, " pid=%d", record->process.pid);
        break;
    default:
        break;
    }
    if (record->text[0]) {
        kp_buffer_put_u8(text, ' ');
        kp_put_printable(text, record->text);
    }
}

void kp_hwpmc_describe(const kp_facts *facts, kp_bytes records, kp_buffer *text) {
    unsigned abi = (unsigned)kp_facts_number(facts, KP_FACT_HWPMC_ABI, KP_HWPMC_NEWEST_ABI);
    kp_bytes bytes;
    while (kp_hwpmc_take(&records, &bytes)) {
        kp_hwpmc_record record;
        bool is_sound = kp_hwpmc_parse(bytes, abi, &record);
        const char *name = kp_hwpmc_type_name(record.header.type);
        kp_buffer_printf(text, "%" PRIu64 " ", record.header.ticks);
        if (name && is_sound) {
            kp_buffer_print(text, name);
            describe_fields(&record, abi, text);
        } else {
            kp_buffer_printf(text, "%s type=%u length=%zu", name ? "MALFORMED" : "UNKNOWN",
                             record.header.type, bytes.size);
        }
        kp_buffer_put_u8(text, '\n');
    }
    if (records.size)
        kp_buffer_printf(text, "%zu bytes that are no records\n", records.size);
}
