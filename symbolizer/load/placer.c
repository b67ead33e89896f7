#include "symbolizer/load/placer.h"

#include "base/intern.h"
#include "symbolizer/unwind/unwind.h"

enum { CACHE_SIZE = 1 << 15 };

// What one address meant in one version of an address space.
typedef struct {
    uint64_t address, version;
    uint32_t frame;
    uint16_t flags;
    bool is_set, has_rule;
    const kp_unwind_rule *rule;
} cached_address;

typedef struct {
    uint64_t version;
    int32_t pid;
    uint32_t owners[2]; // Running and waiting, counted from 1.
} cached_owner;

// Where addresses are looked up: a process's mappings, then those that all processes share.
typedef struct {
    const kp_process *own, *shared;
    uint64_t version;
} address_space;

struct kp_placer {
    kp_reader *reader;
    kp_resolver *resolver;
    const kp_placer_client *client;
    kp_arch arch;
    uint64_t translated_samples;

    kp_interner frames, owners, strings;
    cached_address addresses[CACHE_SIZE];
    cached_owner threads[256];
    address_space user; // Of the sample being unwound.

    // A packed file's numbers to ours, counted from 1.
    uint64_t stretch;
    kp_u32s packed_images, packed_frames, packed_owners;

    kp_stack_frame unwound[KP_MAX_STACK_DEPTH];
    uint32_t stack[KP_MAX_PACKED_DEPTH];
};

kp_placer *kp_placer_create(kp_reader *reader, kp_resolver *resolver) {
    kp_placer *placer = kp_new(kp_placer);
    placer->reader = reader;
    placer->resolver = resolver;
    placer->arch =
        kp_arch_from_name(kp_facts_text(&kp_reader_recording(reader)->facts, KP_FACT_ARCH));
    return placer;
}

void kp_placer_destroy(kp_placer *placer) {
    if (!placer)
        return;
    kp_interner_deinit(&placer->frames);
    kp_interner_deinit(&placer->owners);
    kp_interner_deinit(&placer->strings);
    kp_vector_deinit(&placer->packed_images);
    kp_vector_deinit(&placer->packed_frames);
    kp_vector_deinit(&placer->packed_owners);
    free(placer);
}

const kp_frame *kp_placer_frame(const kp_placer *placer, uint32_t number) {
    return (const void *)placer->frames.keys.items[number].data;
}

const kp_owner *kp_placer_owner(const kp_placer *placer, uint32_t number) {
    return (const void *)placer->owners.keys.items[number].data;
}

uint64_t kp_placer_translated_samples(const kp_placer *placer) {
    return placer->translated_samples;
}

static uint32_t number_frame(kp_placer *placer, kp_frame frame) {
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

// The first mapping whose file holds the address; failing that, the first whose size says so.
static bool place_in(kp_placer *placer, const kp_process *process, uint64_t address,
                     kp_frame *frame) {
    const kp_mapping *candidates[KP_MAX_CANDIDATES];
    size_t count = process ? kp_mappings_find(&process->mappings, address, candidates) : 0;
    for (size_t i = 0; i < count; i++) {
        const kp_mapping *mapping = candidates[i];
        uint32_t image = number_mapped_image(placer, mapping->mapped);
        uint64_t position = address - mapping->start + mapping->position;
        bool is_inside = kp_resolver_place(placer->resolver, image, position)->is_inside;
        if (is_inside || (mapping->size && !frame->image)) {
            frame->image = image;
            frame->position = position;
        }
        if (is_inside)
            return true;
    }
    return false;
}

static cached_address *look_up(kp_placer *placer, const address_space *space, uint64_t address,
                               uint16_t flags) {
    uint64_t key = (address + space->version * 0x10001) * 0x9e3779b97f4a7c15U;
    cached_address *entry = &placer->addresses[key >> 49];
    if (entry->is_set && entry->address == address && entry->version == space->version &&
        entry->flags == flags)
        return entry;
    uint64_t inside_call = address - (flags & KP_FRAME_RETURN ? 1 : 0);
    kp_frame frame = {.position = address, .flags = flags};
    if (!place_in(placer, space->own, inside_call, &frame))
        place_in(placer, space->shared, inside_call, &frame);
    *entry = (cached_address){address, space->version, number_frame(placer, frame), flags, true};
    return entry;
}

_Static_assert(CACHE_SIZE == 1 << (64 - 49), "look_up keeps the top bits of its key");

// Asked apart from look_up, because a rule's address is no frame of any stack.
static const kp_unwind_rule *find_rule(void *context, uint64_t address) {
    kp_placer *placer = context;
    cached_address *entry = look_up(placer, &placer->user, address, 0);
    if (!entry->has_rule) {
        const kp_frame *frame = kp_placer_frame(placer, entry->frame);
        if (frame->image)
            entry->rule = kp_resolver_rule(placer->resolver, frame->image, frame->position);
        entry->has_rule = true;
    }
    return entry->rule;
}

static address_space space_of(const kp_process *own, const kp_process *shared) {
    // Versions come from one counter, so the pair's hash does not repeat in practice.
    return (address_space){own, shared,
                           kp_hash_mix(own ? own->version : 0, shared ? shared->version : 0)};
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
    address_space kernel =
        space_of(kp_tasks_process(kp_reader_tasks(placer->reader), KP_PID_KERNEL), NULL);
    size_t count = KP_MIN(sample->kernel_count, KP_MAX_STACK_DEPTH);
    for (size_t i = 0; i < count; i++) {
        // A zero is an address that the kernel hid.
        bool is_return = sample->kernel[i] && (i || (sample->flags & KP_SAMPLE_KERNEL_RETURN));
        uint16_t flags = KP_FRAME_KERNEL | (is_return ? KP_FRAME_RETURN : 0);
        *out++ = look_up(placer, &kernel, sample->kernel[i], flags)->frame;
    }
    if ((sample->flags & KP_SAMPLE_KERNEL_TRUNCATED) || count < sample->kernel_count)
        *out++ = number_frame(placer, (kp_frame){.flags = KP_FRAME_TRUNCATED});
    return out;
}

static uint32_t *put_user_frames(kp_placer *placer, const kp_sample *sample,
                                 const kp_process *process, uint32_t *out) {
    if ((sample->flags & KP_SAMPLE_TRANSLATED) || (process && process->translated)) {
        placer->user = space_of(NULL, NULL);
        placer->translated_samples++;
    } else {
        placer->user =
            space_of(process, kp_tasks_process(kp_reader_tasks(placer->reader), KP_PID_EVERY));
    }
    bool truncated = false;
    size_t count =
        kp_unwind_user_stack(placer->arch, sample, find_rule, placer, placer->unwound, &truncated);
    for (size_t i = 0; i < count; i++) {
        const kp_stack_frame *frame = &placer->unwound[i];
        *out++ =
            look_up(placer, &placer->user, frame->address, frame->is_return ? KP_FRAME_RETURN : 0)
                ->frame;
    }
    if (truncated && count)
        *out++ = number_frame(placer, (kp_frame){.flags = KP_FRAME_TRUNCATED});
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
        kp_frame frame = tables->frames.items[number];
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
