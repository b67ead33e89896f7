#include "src/linux/attach.h"

#include "base/text.h"
#include "src/linux/proc.h"

#include <errno.h>

void kp_attacher_deinit(kp_attacher *attacher) {
    kp_map_deinit(&attacher->family);
    kp_map_deinit(&attacher->tried);
    attacher->opened = 0;
}

static bool visit_process(kp_attacher *attacher, int32_t pid, kp_error *error) {
    kp_pids tids = {0};
    kp_proc_list(pid, &tids);
    bool ok = true;
    for (size_t i = 0; i < tids.count; i++) {
        if (kp_map_insert(&attacher->tried, (uint64_t)tids.items[i])->number++ || !ok)
            continue;
        if (attacher->open(attacher->context, pid, tids.items[i], error))
            attacher->opened++;
        else
            ok = error->os_errno == ESRCH;
    }
    kp_vector_deinit(&tids);
    return ok;
}

static bool visit_descendants(kp_attacher *attacher, kp_error *error) {
    kp_proc_add_descendants(&attacher->family, attacher->target->recorder_pid);
    size_t left_out = 0;
    kp_error refusal;
    const kp_map_entry *entry;
    for (size_t at = 0; (entry = kp_map_next(&attacher->family, &at));) {
        if (visit_process(attacher, (int32_t)entry->key, error))
            continue;
        if (error->os_errno != EACCES && error->os_errno != EPERM)
            return false;
        if (!left_out++)
            refusal = *error;
    }
    if (left_out)
        kp_warn(attacher->log, "leaving out %zu descendant%s: %s", left_out, kp_plural(left_out),
                refusal.message);
    return true;
}

bool kp_attacher_visit(kp_attacher *attacher, kp_error *error) {
    const kp_target *target = attacher->target;
    for (size_t i = 0; i < target->pid_count; i++) {
        kp_map_insert(&attacher->family, (uint64_t)target->pids[i]);
        if (!visit_process(attacher, target->pids[i], error))
            return false;
    }
    return visit_descendants(attacher, error) &&
           (attacher->opened ||
            kp_fail_os(error, ESRCH, "cannot attach to process %d", target->pids[0]));
}
