#include "symbolizer/load/placer.h"

#include "base/intern.h"
#include "symbolizer/load/address_memo.h"
#include "symbolizer/unwind/unwind.h"

typedef struct {
    uint64_t version;
    int32_t pid;
    uint32_t owners[2]; // Running and waiting, counted from 1.
} cached_owner;

// Where addresses are looked up: a process's mappings, then those that all processes share.
typedef struct {
    const kp_process *own, *shared;
    uint64_t versions[3]; // Of the two tables of mappings, and KP_FRAME_KERNEL or 0.
    uint32_t number;      // The same for equal versions; from 1.
} address_space;

struct kp_placer {
    kp_reader *reader;
    kp_resolver *resolver;
    const kp_placer_client *client;
    kp_arch arch;
    bool cuts_data_words;
    uint64_t translated_samples;

    kp_interner frames, owners, strings;
    kp_interner spaces, rules;
    // Return addresses are few and hot; exact ones are many, and would crowd them.
    kp_address_memo returns, exact, rule_numbers;
    cached_owner threads[256];
    address_space user, kernel; // Of the latest sample.

    // A packed file's numbers to ours, counted from 1.
    uint64_t stretch;
    kp_u32s packed_images, packed_frames, packed_owners;

    kp_stack_frame unwound[KP_MAX_STACK_DEPTH];
    uint32_t stack[KP_MAX_PACKED_DEPTH];
};

kp_placer *kp_placer_create(kp_reader *reader, kp_resolver *resolver, bool is_for_sharing) {
    const kp_facts *facts = &kp_reader_recording(reader)->facts;
    const char *os = kp_facts_text(facts, KP_FACT_OS);
    kp_placer *placer = kp_new(kp_placer);
    placer->reader = reader;
    placer->resolver = resolver;
    placer->arch = kp_arch_from_name(kp_facts_text(facts, KP_FACT_ARCH));
    // Only Linux reports all executable memory. An imported file keeps the stacks that perf shows.
    placer->cuts_data_words = os && strcmp(os, "linux") == 0 &&
                              (is_for_sharing || !kp_facts_number(facts, KP_FACT_IMPORTED, 0));
    return placer;
}

void kp_placer_destroy(kp_placer *placer) {
    if (!placer)
        return;
    kp_interner_deinit(&placer->frames);
    kp_interner_deinit(&placer->owners);
    kp_interner_deinit(&placer->strings);
    kp_interner_deinit(&placer->spaces);
    kp_interner_deinit(&placer->rules);
    kp_address_memo_deinit(&placer->returns);
    kp_address_memo_deinit(&placer->exact);
    kp_address_memo_deinit(&placer->rule_numbers);
    kp_vector_deinit(&placer->packed_images);
    kp_vector_deinit(&placer->packed_frames);
    kp_vector_deinit(&placer->packed_owners);
    free(placer);
}

const kp_placed_frame *kp_placer_frame(const kp_placer *placer, uint32_t number) {
    return (const void *)placer->frames.keys.items[number].data;
}

const kp_owner *kp_placer_owner(const kp_placer *placer, uint32_t number) {
    return (const void *)placer->owners.keys.items[number].data;
}

uint64_t kp_placer_translated_samples(const kp_placer *placer) {
    return placer->translated_samples;
}

static uint32_t number_frame(kp_placer *placer, kp_placed_frame frame) {
    return kp_intern(&placer->frames, &frame, sizeof frame);
}

static uint32_t number_owner(kp_placer *placer, kp_owner owner) {
    owner.process = kp_intern_string(&placer->strings, owner.process);
    owner.thread = kp_intern_string(&placer->strings, owner.thread);
    owner.command = kp_intern_string(&placer->strings, owner.command);
    return kp_intern(&placer->owners, &owner, sizeof owner);
}

static uint32_t number_mapped_image(kp_placer *placer, kp_mapped_image *mapped) {
    if (!mapped->handle)
        mapped->handle = kp_resolver_add_image(placer->resolver, &mapped->image);
    return mapped->handle;
}

// The usual cache must not name a frame even when the process's own cannot be found.
static bool has_other_cache(const address_space *space) {
    const kp_mapping *own = space->own ? &space->own->mappings.shared_cache : NULL;
    const kp_mapping *usual = &space->shared->mappings.shared_cache;
    if (!own || !own->mapped || !usual->mapped)
        return false;
    const kp_image *a = &own->mapped->image, *b = &usual->mapped->image;
    return own->start != usual->start ||
           !kp_bytes_equal(kp_bytes_of(a->id, a->id_size), kp_bytes_of(b->id, b->id_size));
}

// The first mapping whose file holds the address; failing that, the first whose size says so.
static kp_placed_frame place(kp_placer *placer, const address_space *space, uint64_t address) {
    const kp_mapping *candidates[2 * KP_MAX_CANDIDATES];
    size_t count = space->own ? kp_mappings_find(&space->own->mappings, address, candidates) : 0;
    if (space->shared && !has_other_cache(space))
        count += kp_mappings_find(&space->shared->mappings, address, candidates + count);
    kp_placed_frame frame = {0};
    for (size_t i = 0; i < count; i++) {
        const kp_mapping *mapping = candidates[i];
        kp_placed_frame here = {address - mapping->start + mapping->position,
                                number_mapped_image(placer, mapping->mapped)};
        if ((count == 1 && mapping->size) ||
            kp_resolver_place(placer->resolver, here.image, here.position)->is_inside)
            return here;
        if (mapping->size && !frame.image)
            frame = here;
    }
    return frame;
}

static uint32_t add_frame(kp_placer *placer, const address_space *space, uint64_t address,
                          bool is_return) {
    kp_placed_frame frame = place(placer, space, address - is_return);
    if (!frame.image)
        frame.position = address;
    frame.flags = (uint32_t)space->versions[2] | (is_return ? KP_FRAME_RETURN : 0U);
    uint32_t number = number_frame(placer, frame);
    kp_address_memo_add(is_return ? &placer->returns : &placer->exact,
                        (kp_memo_entry){address, space->number, number});
    return number;
}

static inline uint32_t frame_at(kp_placer *placer, const address_space *space, uint64_t address,
                                bool is_return) {
    uint32_t number;
    return kp_address_memo_find(is_return ? &placer->returns : &placer->exact, space->number,
                                address, &number)
               ? number
               : add_frame(placer, space, address, is_return);
}

static const kp_unwind_rule *find_rule(void *context, uint64_t address) {
    kp_placer *placer = context;
    uint32_t number;
    if (kp_address_memo_find(&placer->rule_numbers, placer->user.number, address, &number))
        return *(const kp_unwind_rule *const *)(const void *)placer->rules.keys.items[number].data;
    kp_placed_frame frame = place(placer, &placer->user, address);
    const kp_unwind_rule *rule =
        frame.image ? kp_resolver_rule(placer->resolver, frame.image, frame.position) : NULL;
    number = kp_intern(&placer->rules, &rule, sizeof rule);
    kp_address_memo_add(&placer->rule_numbers,
                        (kp_memo_entry){address, placer->user.number, number});
    return rule;
}

static void enter_space(kp_placer *placer, address_space *space, const kp_process *own,
                        const kp_process *shared) {
    uint64_t versions[3] = {own ? own->mappings_version : 0, shared ? shared->mappings_version : 0,
                            space == &placer->kernel ? KP_FRAME_KERNEL : 0};
    space->own = own;
    space->shared = shared;
    if (space->number && memcmp(versions, space->versions, sizeof versions) == 0)
        return;
    memcpy(space->versions, versions, sizeof versions);
    space->number = 1 + kp_intern(&placer->spaces, versions, sizeof versions);
}

static uint32_t owner_of(kp_placer *placer, const kp_event *event, const kp_process *process) {
    bool is_wait = event->sample.flags & KP_SAMPLE_WAIT;
    uint64_t version = kp_hash_mix(process ? process->version : 0, event->tid);
    cached_owner *cached = &placer->threads[version % KP_COUNT(placer->threads)];
    if (cached->version != version || cached->pid != event->pid)
        *cached = (cached_owner){version, event->pid};
    if (!cached->owners[is_wait]) {
        const kp_thread *thread = kp_tasks_thread(kp_reader_tasks(placer->reader), event->tid);
        kp_owner owner = {.tid = event->tid, .pid = event->pid};
        owner.flags = is_wait ? KP_OWNER_WAITING : 0;
        owner.thread = thread && thread->pid == event->pid ? thread->name : NULL;
        if (process) {
            owner.process = process->name;
            owner.command = process->arguments;
            owner.flags |= event->tid && process->main_tid == event->tid ? KP_OWNER_MAIN_THREAD : 0;
        }
        cached->owners[is_wait] = number_owner(placer, owner) + 1;
    }
    return cached->owners[is_wait] - 1;
}

static uint32_t *put_kernel_frames(kp_placer *placer, const kp_sample *sample, uint32_t *out) {
    if (!sample->kernel_count)
        return out;
    enter_space(placer, &placer->kernel,
                kp_tasks_process(kp_reader_tasks(placer->reader), KP_PID_KERNEL), NULL);
    size_t count = KP_MIN(sample->kernel_count, KP_MAX_STACK_DEPTH);
    for (size_t i = 0; i < count; i++) {
        // A zero is an address that the kernel hid.
        bool is_return = sample->kernel[i] && (i || (sample->flags & KP_SAMPLE_KERNEL_RETURN));
        *out++ = frame_at(placer, &placer->kernel, sample->kernel[i], is_return);
    }
    if ((sample->flags & KP_SAMPLE_KERNEL_TRUNCATED) || count < sample->kernel_count)
        *out++ = number_frame(placer, (kp_placed_frame){.flags = KP_FRAME_TRUNCATED});
    return out;
}

// Whether the first frames of the unwound stack end at a start routine or at its caller.
static bool ends_at_start(kp_placer *placer, size_t count) {
    for (size_t i = count > 2 ? count - 2 : 0; i < count; i++) {
        const kp_stack_frame *frame = &placer->unwound[i];
        const kp_unwind_rule *rule = find_rule(placer, frame->address - frame->is_return);
        if (rule && (rule->flags & (KP_RULE_START | KP_RULE_ROOT)))
            return true;
    }
    return false;
}

static uint32_t *put_user_frames(kp_placer *placer, const kp_sample *sample,
                                 const kp_process *process, uint32_t *out) {
    if ((sample->flags & KP_SAMPLE_TRANSLATED) || (process && process->translated)) {
        enter_space(placer, &placer->user, NULL, NULL);
        placer->translated_samples++;
    } else {
        enter_space(placer, &placer->user, process,
                    kp_tasks_process(kp_reader_tasks(placer->reader), KP_PID_EVERY));
    }
    bool truncated = false;
    size_t count =
        kp_unwind_user_stack(placer->arch, sample, find_rule, placer, placer->unwound, &truncated);
    for (size_t i = 0; i < count; i++) {
        const kp_stack_frame *frame = &placer->unwound[i];
        uint32_t number = frame_at(placer, &placer->user, frame->address, frame->is_return);
        // Where the frame pointer is put to other use, the kernel takes the program's data for
        // return addresses. Those words are no callers, and may be secrets.
        if (i && placer->cuts_data_words && !kp_placer_frame(placer, number)->image) {
            truncated = !ends_at_start(placer, i);
            break;
        }
        *out++ = number;
    }
    if (truncated && count)
        *out++ = number_frame(placer, (kp_placed_frame){.flags = KP_FRAME_TRUNCATED});
    return out;
}

static void place_event(void *context, const kp_event *event) {
    kp_placer *placer = context;
    if (event->kind != KP_EVENT_SAMPLE)
        return;
    const kp_process *process = kp_tasks_process(kp_reader_tasks(placer->reader), event->pid);
    uint32_t owner = owner_of(placer, event, process);
    if (!placer->client->wants(placer->client->context, owner, event->time_ns))
        return;
    uint32_t *end = put_kernel_frames(placer, &event->sample, placer->stack);
    end = put_user_frames(placer, &event->sample, process, end);
    kp_numbered_sample sample = {
        event->time_ns,      event->sample.cpu, owner, placer->stack, (size_t)(end - placer->stack),
        event->sample.values};
    placer->client->take(placer->client->context, &sample);
}

static uint32_t packed_frame(kp_placer *placer, const kp_packed_tables *tables, uint32_t number) {
    uint32_t *known = kp_u32s_slot(&placer->packed_frames, number);
    if (!*known) {
        kp_placed_frame frame = tables->frames.items[number];
        if (frame.image) {
            uint32_t *image = kp_u32s_slot(&placer->packed_images, frame.image);
            if (!*image)
                *image =
                    kp_resolver_add_image(placer->resolver, &tables->images.items[frame.image - 1]);
            frame.image = *image;
        }
        *known = number_frame(placer, frame) + 1;
    }
    return *known - 1;
}

static void place_packed(void *context, const kp_packed_tables *tables,
                         const kp_packed_sample *packed) {
    kp_placer *placer = context;
    if (placer->stretch != tables->stretch)
        placer->packed_images.count = placer->packed_frames.count = placer->packed_owners.count = 0;
    placer->stretch = tables->stretch;
    uint32_t *owner = kp_u32s_slot(&placer->packed_owners, packed->owner);
    if (!*owner)
        *owner = number_owner(placer, tables->owners.items[packed->owner]) + 1;
    kp_numbered_sample sample = {packed->time_ns, packed->cpu, *owner - 1,
                                 placer->stack,   0,           packed->values};
    if (!placer->client->wants(placer->client->context, sample.owner, sample.time_ns))
        return;
    for (uint32_t node = packed->node; node; node = tables->nodes.items[node - 1].caller)
        placer->stack[sample.depth++] =
            packed_frame(placer, tables, tables->nodes.items[node - 1].frame);
    placer->client->take(placer->client->context, &sample);
}

bool kp_placer_run(kp_placer *placer, const kp_placer_client *client, kp_error *error) {
    placer->client = client;
    kp_handlers handlers = {
        .event = place_event, .packed = place_packed, .context = placer, .stop = client->stop};
    return kp_reader_run(placer->reader, &handlers, error);
}
