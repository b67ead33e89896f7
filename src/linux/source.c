// Records go from the rings into one order by time, and from there to the sink once no earlier one
// can come. For what is running already, the events are enabled first and /proc is read second, so
// nothing is missed; the recording starts when that is done, so no sample precedes its mappings.
#include "src/linux/platform.h"

#include "base/units.h"
#include "src/linux/features.h"
#include "src/linux/kernel_names.h"
#include "src/linux/machine.h"
#include "src/linux/sampler.h"
#include "src/linux/tracker.h"

// The kernel stamps a record before it writes it, and a virtual CPU may be stopped in between.
#define WRITE_DELAY_NS (10 * KP_MILLISECOND)

enum { ARGUMENTS_POLL_MS = 1, RESCAN_REST_FACTOR = 20 };

typedef struct {
    kp_source source; // First, so that a source is this.
    const kp_linux_calls *calls;
    kp_plan plan;
    kp_log *log;
    kp_sampler sampler;
    kp_perf_attrs attrs;
    kp_perf_order order;
    kp_tracker tracker;
    kp_kernel_names kernel_names;
    uint64_t start_ns, next_rescan_ns;
    uint64_t reported_lost;
    bool needs_rescan, file_has_vdso;
} linux_source;

static void take_record(void *context, kp_bytes bytes) {
    linux_source *self = context;
    kp_perf_record record;
    kp_perf_notice loss;
    // One that makes no sense is stored all the same, and the decoder says so.
    if (!kp_perf_record_parse(&self->attrs, bytes, &record)) {
        kp_perf_order_add(&self->order, &(kp_perf_record){bytes}, kp_monotonic_ns());
        return;
    }
    uint64_t time_ns = record.fields[KP_PERF_TIME];
    bool is_sample = record.type == KP_PERF_SAMPLE;
    if (kp_sampler_is_duplicate(&self->sampler, &self->attrs, &record) ||
        (is_sample && time_ns < self->start_ns && record.attr->role != KP_PERF_ROLE_WAIT))
        return;
    kp_perf_order_add(&self->order, &record, time_ns);
    if (is_sample) {
        kp_perf_record_note_kernel(&record, &self->kernel_names.hits);
        kp_jit_maps_note_sample(&self->tracker.jit_maps, kp_perf_record_pid(&record));
    } else if (record.type == KP_PERF_LOST && kp_perf_notice_parse(&record, &loss)) {
        self->reported_lost += loss.lost;
        self->needs_rescan = true;
    } else {
        kp_tracker_notice(&self->tracker, &record);
    }
}

static void read_rings(void *context) {
    linux_source *self = context;
    kp_rings_read(&self->sampler.rings, take_record, self);
    kp_tracker_end_pass(&self->tracker);
}

// Under lasting overload, scanning takes only a small share of the time.
static void rescan_if_due(linux_source *self) {
    uint64_t now_ns = kp_monotonic_ns();
    if (!self->needs_rescan || now_ns < self->next_rescan_ns)
        return;
    self->needs_rescan = false;
    kp_tracker_scan(&self->tracker, now_ns, read_rings, self);
    self->next_rescan_ns = now_ns + (kp_monotonic_ns() - now_ns) * RESCAN_REST_FACTOR;
}

static void note_launched(linux_source *self) {
    int32_t pid = self->plan.target.pids[0];
    kp_event event = {KP_EVENT_FORK, pid, (uint64_t)pid, self->start_ns};
    event.fork.parent_pid = self->plan.target.recorder_pid;
    event.fork.is_old = true;
    kp_perf_order_add_event(&self->order, &event);
}

static void warn_of_user_mode(const linux_source *self) {
    const kp_plan *plan = &self->plan;
    if (self->sampler.setup.events[0].attr.exclude_kernel &&
        (!plan->has_trigger || plan->trigger.kernel))
        kp_warn(self->log,
                "recording user mode only: kernel frames%s and time in the kernel are missing; "
                "for them " KP_LINUX_KERNEL_REMEDY,
                plan->wall ? ", the stacks of waits" : "");
}

static void begin(linux_source *self, kp_facts *facts, kp_sink *sink) {
    kp_event kernel = kp_linux_kernel_mapping();
    kp_perf_order_add_event(&self->order, &kernel);
    self->start_ns = UINT64_MAX;
    if (self->plan.target.kind != KP_TARGET_LAUNCHED)
        kp_tracker_scan(&self->tracker, 0, read_rings, self);
    self->start_ns = kp_monotonic_ns();
    if (self->plan.target.kind == KP_TARGET_LAUNCHED)
        note_launched(self);
    kp_facts_set_number(facts, KP_FACT_START_NS, self->start_ns);
    kp_facts_set_number(facts, KP_FACT_START_UNIX_NS, kp_unix_ns());
    sink->facts(sink, facts);
    kp_perf_order_release(&self->order, 0, sink);
    kp_linux_attach_vdso(sink);
    self->file_has_vdso = true;
}

static bool start(kp_source *source, kp_sink *sink, kp_error *error) {
    linux_source *self = (linux_source *)source;
    kp_tracker_init(&self->tracker, &self->plan, &self->order);
    if (!kp_sampler_open(&self->sampler, self->calls, &self->plan, self->log, error))
        return false;
    warn_of_user_mode(self);
    kp_facts facts = {0};
    kp_linux_machine_facts(&facts);
    kp_linux_setup_facts(&self->sampler.setup, &self->plan, &facts);
    bool ok = kp_perf_attrs_init(&self->attrs, &facts, error);
    if (ok)
        begin(self, &facts, sink);
    kp_facts_deinit(&facts);
    return ok;
}

// Only /proc tells a process's arguments, and only while it lives, so execs are looked for often.
// Not on a whole machine, where that would go on for days.
static void wait_for_records(linux_source *self, unsigned timeout_ms) {
    kp_rings *rings = &self->sampler.rings;
    if (!self->plan.arguments || self->plan.target.kind == KP_TARGET_EVERYTHING) {
        kp_rings_wait(rings, timeout_ms);
        return;
    }
    uint64_t end_ns = kp_monotonic_ns() + timeout_ms * KP_MILLISECOND;
    while (kp_monotonic_ns() < end_ns && kp_rings_wait(rings, ARGUMENTS_POLL_MS))
        read_rings(self);
}

static bool drain(kp_source *source, kp_sink *sink, unsigned timeout_ms, kp_error *error) {
    (void)error;
    linux_source *self = (linux_source *)source;
    wait_for_records(self, timeout_ms);
    uint64_t settled_ns = kp_monotonic_ns() - WRITE_DELAY_NS;
    read_rings(self);
    rescan_if_due(self);
    kp_perf_order_release(&self->order, settled_ns, sink);
    return true;
}

static void rescan(kp_source *source, kp_sink *sink) {
    linux_source *self = (linux_source *)source;
    kp_event kernel = kp_linux_kernel_mapping();
    sink->event(sink, &kernel);
    self->needs_rescan = true;
    rescan_if_due(self);
}

static void close_file(linux_source *self, uint64_t end_ns, kp_sink *sink) {
    kp_perf_order_release(&self->order, UINT64_MAX, sink);
    kp_kernel_names_attach(&self->kernel_names, KP_KALLSYMS, sink, self->log);
    kp_jit_maps_attach(&self->tracker.jit_maps, sink, self->log);
    if (!self->file_has_vdso)
        kp_linux_attach_vdso(sink);
    self->file_has_vdso = false;
    kp_facts facts = {0};
    kp_facts_set_number(&facts, KP_FACT_END_NS, end_ns);
    sink->facts(sink, &facts);
    kp_facts_deinit(&facts);
}

static void checkpoint(kp_source *source, kp_sink *sink) {
    linux_source *self = (linux_source *)source;
    read_rings(self);
    close_file(self, kp_monotonic_ns(), sink);
}

// The kernel tells of a loss only when a later record fits, so the last one would go unsaid. Its
// count also has samples that it dropped for reasons of its own, of which no record tells.
static void add_last_loss(linux_source *self, uint64_t end_ns) {
    kp_event event = {KP_EVENT_LOSS, KP_PID_UNKNOWN, 0, end_ns};
    bool was_full = false;
    for (size_t i = 0; i < self->sampler.rings.list.count; i++)
        was_full |= self->sampler.rings.list.items[i].was_full;
    event.loss.cause = was_full ? KP_LOSS_KERNEL : KP_LOSS_DROPPED;
    uint64_t lost;
    bool has_loss = was_full;
    if (kp_sampler_count_lost(&self->sampler, &lost)) {
        has_loss = lost > self->reported_lost;
        event.loss.count = lost - self->reported_lost;
    }
    if (has_loss)
        kp_perf_order_add_event(&self->order, &event);
}

static bool stop(kp_source *source, kp_sink *sink, kp_error *error) {
    (void)error;
    linux_source *self = (linux_source *)source;
    kp_sampler_disable(&self->sampler);
    uint64_t end_ns = kp_monotonic_ns();
    read_rings(self);
    add_last_loss(self, end_ns);
    kp_sampler_close(&self->sampler);
    close_file(self, end_ns, sink);
    return true;
}

static void destroy(kp_source *source) {
    linux_source *self = (linux_source *)source;
    if (!self)
        return;
    kp_sampler_close(&self->sampler);
    kp_perf_attrs_deinit(&self->attrs);
    kp_perf_order_deinit(&self->order);
    kp_tracker_deinit(&self->tracker);
    kp_kernel_names_deinit(&self->kernel_names);
    free(self);
}

kp_source *kp_linux_create_source(const kp_platform *platform, const kp_plan *plan, kp_log *log,
                                  kp_error *error) {
    (void)error;
    linux_source *self = kp_new(linux_source);
    self->source = (kp_source){start, drain, rescan, checkpoint, stop, destroy};
    self->calls = platform->calls;
    self->plan = *plan;
    self->log = log;
    return &self->source;
}
