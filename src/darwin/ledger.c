#include "src/darwin/ledger.h"

static uint64_t growth(uint64_t first, uint64_t last) {
    return last > first ? last - first : 0;
}

static void add_growth(kp_darwin_work *sum, kp_darwin_work first, kp_darwin_work last) {
    sum->instructions += growth(first.instructions, last.instructions);
    sum->cycles += growth(first.cycles, last.cycles);
    sum->system_time += growth(first.system_time, last.system_time);
    sum->user_time += growth(first.user_time, last.user_time);
}

// A task is settled when its last thread is gone.
static void drop_thread(kp_darwin_ledger *ledger, kp_darwin_task *task) {
    if (--task->thread_count)
        return;
    if (task->is_counted && task->has_last) {
        add_growth(&ledger->sum.all, task->first.all, task->last.all);
        add_growth(&ledger->sum.performance_cores, task->first.performance_cores,
                   task->last.performance_cores);
    }
    ledger->missed_tasks += task->is_counted && !task->has_last;
    if (kp_map_pointer(&ledger->by_pid, (uint32_t)task->pid) == task)
        kp_map_remove(&ledger->by_pid, (uint32_t)task->pid);
    free(task);
}

void kp_darwin_ledger_close(kp_darwin_ledger *ledger) {
    const kp_map_entry *entry;
    for (size_t at = 0; (entry = kp_map_next(&ledger->by_thread, &at));)
        drop_thread(ledger, entry->value.pointer);
    kp_map_deinit(&ledger->by_thread);
    ledger->by_thread = (kp_map){0};
}

void kp_darwin_ledger_deinit(kp_darwin_ledger *ledger) {
    kp_darwin_ledger_close(ledger);
    kp_map_deinit(&ledger->by_pid);
}

static kp_darwin_task *new_task(int32_t pid) {
    kp_darwin_task *task = kp_new(kp_darwin_task);
    task->pid = pid;
    return task;
}

static kp_darwin_task *make_current(kp_darwin_ledger *ledger, kp_darwin_task *task) {
    task->is_counted = true;
    kp_map_insert(&ledger->by_pid, (uint32_t)task->pid)->pointer = task;
    return task;
}

static void add_thread(kp_darwin_ledger *ledger, kp_darwin_task *task, uint64_t tid) {
    kp_map_value *slot = kp_map_insert(&ledger->by_thread, tid);
    if (slot->pointer)
        return;
    slot->pointer = task;
    task->thread_count++;
}

static bool read_totals(kp_darwin_ledger *ledger, int32_t pid, kp_darwin_totals *totals,
                        uint64_t *start_time) {
    kp_darwin_usage usage;
    if (!kp_darwin_usage_read(ledger->calls, pid, &usage))
        return false;
    *totals = (kp_darwin_totals){usage.all, usage.performance_cores};
    *start_time = usage.start_time;
    ledger->has_performance_cores |= usage.has_performance_cores;
    if (!ledger->has_exit_records) {
        totals->all.user_time += usage.child_user_time;
        totals->all.system_time += usage.child_system_time;
    }
    return true;
}

void kp_darwin_ledger_open(kp_darwin_ledger *ledger, const kp_darwin_member *member,
                           uint64_t moment) {
    kp_darwin_task *task = NULL;
    for (size_t i = 0; !task && i < member->tids->count; i++)
        task = kp_map_pointer(&ledger->by_thread, member->tids->items[i]);
    if (!task && member->tids->count) {
        task = make_current(ledger, new_task(member->process->pid));
        uint64_t start_time = 0;
        task->is_counted =
            !member->is_held && read_totals(ledger, task->pid, &task->first, &start_time);
        if (start_time > moment)
            task->first = (kp_darwin_totals){0};
    }
    for (size_t i = 0; task && i < member->tids->count; i++)
        add_thread(ledger, task, member->tids->items[i]);
}

static void take_new_thread(kp_darwin_ledger *ledger, const kp_kdebug_record *record) {
    uint64_t tid = record->args[0];
    int32_t pid = (int32_t)record->args[1];
    if (kp_map_find(&ledger->by_thread, tid))
        return;
    kp_darwin_task *task = kp_map_pointer(&ledger->by_pid, (uint32_t)pid);
    // Every try at an exec makes a task, and a search of PATH makes many. One counts only once its
    // exec record shows that it succeeded.
    bool is_for_exec = record->args[2] != 0;
    if (is_for_exec)
        task = new_task(pid);
    add_thread(ledger, task ? task : make_current(ledger, new_task(pid)), tid);
}

void kp_darwin_ledger_take(kp_darwin_ledger *ledger, const kp_kdebug_record *record) {
    uint32_t code = kp_kdebug_code(record->id);
    uint64_t tid = code == KP_KDEBUG_THREAD_GONE ? record->args[0] : record->tid;
    kp_darwin_task *task = kp_map_pointer(&ledger->by_thread, tid);
    kp_darwin_work work = {record->args[0], record->args[1], record->args[2], record->args[3]};
    if (code == KP_KDEBUG_NEW_THREAD) {
        take_new_thread(ledger, record);
    } else if (task && code == KP_KDEBUG_EXEC) {
        make_current(ledger, task);
    } else if (task && code == KP_KDEBUG_PROCESS_USAGE) {
        task->last.all = work;
        task->has_last = true;
    } else if (task && code == KP_KDEBUG_PROCESS_P_USAGE) {
        task->last.performance_cores = work;
        ledger->has_performance_cores = true;
    } else if (task && code == KP_KDEBUG_THREAD_GONE) {
        // Without exit records, a task waits to be read as a zombie.
        if (!task->has_last && task->thread_count == 1 &&
            kp_map_pointer(&ledger->by_pid, (uint32_t)task->pid) == task)
            return;
        kp_map_remove(&ledger->by_thread, tid);
        drop_thread(ledger, task);
    }
}

void kp_darwin_ledger_read_live(kp_darwin_ledger *ledger) {
    const kp_map_entry *entry;
    for (size_t at = 0; (entry = kp_map_next(&ledger->by_pid, &at));) {
        kp_darwin_task *task = entry->value.pointer;
        uint64_t start_time;
        if (!task->has_last)
            task->has_last = read_totals(ledger, task->pid, &task->last, &start_time);
    }
}
