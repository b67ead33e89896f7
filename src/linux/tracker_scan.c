#include "src/linux/tracker.h"

#include "src/linux/build_id.h"
#include "src/linux/proc.h"

#include <unistd.h>

typedef struct {
    kp_tracker *tracker;
    uint64_t time_ns;
    kp_buffer text;
    kp_pids tids;
} scan;

static void add(const scan *self, kp_event event) {
    event.time_ns = self->time_ns;
    kp_perf_order_add_event(self->tracker->order, &event);
}

static void add_text(const scan *self, kp_event_kind kind, int32_t pid, int32_t tid,
                     const char *text) {
    add(self, (kp_event){kind, pid, (uint64_t)tid, .text = text});
}

// As in "7f01c000-7f01e000 r-xp 00026000 fe:00 1234   /lib/libc.so.6". False unless executable.
static bool parse_mapping(char *line, kp_perf_notice *mapping) {
    char *at;
    mapping->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    mapping->size = strtoull(at + 1, &at, 16) - mapping->start;
    if (strlen(at) < sizeof " r-xp" || at[3] != 'x')
        return false;
    mapping->offset = strtoull(at + strlen(" r-xp"), &at, 16);
    at += strspn(at, " ");
    mapping->inode = strtoull(at + strcspn(at, " "), &at, 10);
    mapping->text = at + strspn(at, " ");
    return true;
}

static void add_mapping(const scan *self, kp_perf_notice mapping) {
    char scratch[KP_PERF_PATH_SIZE], path[KP_PERF_PATH_SIZE];
    kp_build_id id = {0};
    int descriptor = *mapping.text == '/' ? kp_open_mapped_file(&mapping, path) : -1;
    if (descriptor >= 0) {
        id = kp_build_id_of_file(descriptor);
        close(descriptor);
    }
    mapping.build_id = kp_bytes_of(id.bytes, id.size);
    kp_event event;
    if (!kp_perf_user_mapping(&mapping, scratch, &event))
        return;
    if (event.map.image.kind == KP_IMAGE_JIT)
        kp_jit_maps_add(&self->tracker->jit_maps, mapping.pid);
    else if (descriptor >= 0)
        kp_file_hints_apply(&self->tracker->hints, path, &event.map.image);
    add(self, event);
}

// Through a live thread, since a main thread that has exited shows no mappings.
static void add_mappings(scan *self, int32_t pid, int32_t tid) {
    char *lines = kp_proc_read(&self->text, "/proc/%d/task/%d/maps", pid, tid);
    for (char *line; (line = strsep(&lines, "\n"));) {
        kp_perf_notice mapping = {.pid = pid};
        if (parse_mapping(line, &mapping))
            add_mapping(self, mapping);
    }
}

// Returns a live one, or 0.
static int32_t add_threads(scan *self, int32_t pid) {
    int32_t live = 0;
    kp_proc_list(pid, &self->tids);
    for (size_t i = 0; i < self->tids.count; i++) {
        int32_t tid = self->tids.items[i];
        kp_proc_stat stat;
        if (!kp_proc_read_thread(pid, tid, &stat) || stat.is_dead)
            continue;
        add(self, (kp_event){KP_EVENT_THREAD, pid, (uint64_t)tid, .thread.is_main = tid == pid});
        add_text(self, KP_EVENT_THREAD_NAME, pid, tid, stat.name);
        live = live ? live : tid;
    }
    return live;
}

static void add_process(scan *self, int32_t pid) {
    kp_proc_stat stat;
    if (!kp_proc_read_process(pid, &stat)) {
        // The record of its exit may be among those lost.
        if (self->time_ns)
            add(self, (kp_event){KP_EVENT_EXIT, pid});
        kp_map_remove(&self->tracker->family, (uint64_t)pid);
        return;
    }
    add(self, (kp_event){KP_EVENT_FORK, pid, .fork = {stat.parent_pid, .is_old = true}});
    add_text(self, KP_EVENT_PROCESS_NAME, pid, 0, stat.name);
    if (self->tracker->plan->arguments && kp_proc_read_arguments(pid, &self->text))
        add_text(self, KP_EVENT_ARGUMENTS, pid, 0, kp_buffer_text(&self->text));
    int32_t live = add_threads(self, pid);
    if (live)
        add_mappings(self, pid, live);
}

void kp_tracker_scan(kp_tracker *tracker, uint64_t time_ns, void (*keep_up)(void *context),
                     void *context) {
    scan self = {tracker, time_ns};
    kp_pids pids = {0};
    if (tracker->plan->target.kind == KP_TARGET_EVERYTHING)
        kp_proc_list(0, &pids);
    else
        kp_proc_add_descendants(&tracker->family, tracker->plan->target.recorder_pid);
    while (pids.count)
        kp_map_insert(&tracker->family, (uint64_t)pids.items[--pids.count]);
    // A copy, because keeping up changes the family.
    const kp_map_entry *entry;
    for (size_t at = 0; (entry = kp_map_next(&tracker->family, &at));)
        kp_vector_push(&pids, (int32_t)entry->key);
    for (size_t i = 0; i < pids.count; i++) {
        add_process(&self, pids.items[i]);
        keep_up(context);
    }
    kp_vector_deinit(&pids);
    kp_vector_deinit(&self.tids);
    kp_buffer_deinit(&self.text);
}
