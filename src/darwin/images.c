#include "src/darwin/images.h"

#include "base/text.h"
#include "src/darwin/image_file.h"
#include "src/darwin/stackshot.h"

#include <stdio.h>

enum { UUID_SIZE = 16, MAX_REMEMBERED_SIZES = 65536 };

// A wider gap between two kernel images is the gap between two kernel collections.
#define MAX_KERNEL_IMAGE_SIZE (UINT64_C(64) << 20)

void kp_darwin_images_deinit(kp_darwin_images *images) {
    kp_map_deinit(&images->text_sizes);
}

static const uint8_t *uuid_or_null(const uint8_t *uuid) {
    return kp_kdebug_is_uuid(uuid) ? uuid : NULL;
}

static kp_event map_event(int32_t pid, kp_image_kind kind, uint64_t start, uint64_t size,
                          const char *path, const uint8_t *uuid) {
    kp_event event = {.kind = KP_EVENT_MAP, .pid = pid, .map = {.start = start, .size = size}};
    event.map.image = (kp_image){.kind = kind, .anchor = KP_ANCHOR_HEADER, .path = path};
    if (uuid) {
        memcpy(event.map.image.id, uuid, UUID_SIZE);
        event.map.image.id_size = UUID_SIZE;
    }
    return event;
}

// The kernel tells only where each image starts, so each is taken to reach the next.
static uint64_t distance_to_next(const kp_darwin_stackshot *stackshot, uint64_t address) {
    uint64_t distance = UINT64_MAX;
    for (size_t i = 0; i < stackshot->images.count; i++)
        if (stackshot->images.items[i].address > address)
            distance = KP_MIN(distance, stackshot->images.items[i].address - address);
    return distance <= MAX_KERNEL_IMAGE_SIZE ? distance : 0;
}

static void send_kernel_image(const kp_darwin_stackshot *stackshot, size_t index, kp_sink *sink) {
    const kp_darwin_loaded_image *image = &stackshot->images.items[index];
    char path[40] = "/System/Library/Kernels/kernel";
    if (index)
        snprintf(path, sizeof path, "kext-%02x%02x%02x%02x", image->uuid[0], image->uuid[1],
                 image->uuid[2], image->uuid[3]);
    kp_event event = map_event(KP_PID_KERNEL, KP_IMAGE_KERNEL, image->address,
                               distance_to_next(stackshot, image->address), path, image->uuid);
    event.map.image.anchor = KP_ANCHOR_CODE;
    if (image->address)
        sink->event(sink, &event);
}

static void send_kernel(const kp_darwin_images *images, kp_sink *sink) {
    kp_darwin_stackshot stackshot = {0};
    kp_error error;
    if (!kp_darwin_stackshot_take(&stackshot, images->calls, 0, &error))
        kp_warn(images->log, "kernel frames will have no names: %s", error.message);
    else if (!stackshot.images.count)
        kp_warn(images->log, "kernel frames will have no names: the kernel hides its layout");
    // Backwards, so that the kernel wins over the built-in extensions that share its address.
    for (size_t i = stackshot.images.count; i--;)
        send_kernel_image(&stackshot, i, sink);
    kp_darwin_stackshot_deinit(&stackshot);
}

void kp_darwin_images_send_system(kp_darwin_images *images, kp_sink *sink) {
    send_kernel(images, sink);
    kp_darwin_shared_cache *cache = &images->cache;
    if (!images->calls->shared_cache(images->calls->context, cache)) {
        cache->address = 0;
        return;
    }
    kp_event event = map_event(KP_PID_EVERY, KP_IMAGE_SHARED_CACHE, cache->address, cache->size,
                               cache->path, cache->uuid);
    sink->event(sink, &event);
}

// What vm_shared_region_lookup tells shared regions apart by: a request for another slide, which
// programs that face the network make; DriverKit; and a cryptex that was updated without a reboot.
static bool may_have_own_cache(const kp_darwin_images *images, int32_t pid, const char *program) {
    kp_darwin_usage usage;
    return strstr(program, ".dext/") ||
           (kp_starts_with(program, "/System/") && strstr(program, "/Cryptexes/")) ||
           (kp_darwin_usage_read(images->calls, pid, &usage) && usage.is_reslid);
}

// The usual cache would name such a process's frames wrongly. If its own cannot be found, one
// without a UUID hides the usual one.
static void send_own_cache(const kp_darwin_images *images, int32_t pid, uint64_t time_ns,
                           kp_sink *sink) {
    const kp_darwin_shared_cache *usual = &images->cache;
    kp_darwin_stackshot stackshot = {0};
    kp_error ignored;
    const kp_darwin_loaded_image *own = &stackshot.shared_cache;
    kp_event event =
        map_event(pid, KP_IMAGE_SHARED_CACHE, usual->address, usual->size, usual->path, NULL);
    if (kp_darwin_stackshot_take(&stackshot, images->calls, pid, &ignored) && own->address) {
        bool is_same_file = memcmp(own->uuid, usual->uuid, UUID_SIZE) == 0;
        event = map_event(pid, KP_IMAGE_SHARED_CACHE, own->address, is_same_file ? usual->size : 0,
                          is_same_file ? usual->path : "", own->uuid);
    }
    event.time_ns = time_ns;
    if (event.map.start)
        sink->event(sink, &event);
    kp_darwin_stackshot_deinit(&stackshot);
}

// An image's first executable region starts with its header. A file that has been rebuilt since
// is still worth a mapping: its frames show as offsets, and the inode keeps the new file's names
// off them.
static kp_event describe_region(int32_t pid, const kp_darwin_region *region,
                                const uint8_t *known_uuid) {
    kp_darwin_slice slice = {.uuid = known_uuid, .offset = region->offset};
    kp_darwin_image_file file;
    bool is_read = kp_darwin_image_file_read(region->path, region->inode, slice, &file);
    kp_event event =
        map_event(pid, KP_IMAGE_FILE, region->address, is_read ? file.text_size : region->size,
                  region->path, is_read && file.has_uuid ? file.uuid : known_uuid);
    event.map.image.inode = region->inode;
    return event;
}

void kp_darwin_images_send_process(kp_darwin_images *images, int32_t pid, uint64_t time_ns,
                                   kp_sink *sink) {
    kp_darwin_process process;
    if (pid == 0 || !kp_darwin_process_read(images->calls, pid, &process))
        return;
    char program[KP_DARWIN_PATH_SIZE];
    kp_darwin_program_path(images->calls, pid, program);
    kp_darwin_region region;
    uint64_t last_inode = 0;
    for (uint64_t next = 0; kp_darwin_region_read(images->calls, pid, next, &region) &&
                            region.address + region.size > next;) {
        next = region.address + region.size;
        if (!region.is_executable || !region.path[0] || region.inode == last_inode ||
            kp_starts_with(kp_base_name(region.path), "dyld_shared_cache_"))
            continue;
        last_inode = region.inode;
        bool is_program = strcmp(region.path, program) == 0;
        kp_event event =
            describe_region(pid, &region, is_program ? uuid_or_null(process.program_uuid) : NULL);
        event.time_ns = time_ns;
        sink->event(sink, &event);
    }
    if (may_have_own_cache(images, pid, program))
        send_own_cache(images, pid, time_ns, sink);
}

static uint64_t text_size_of(kp_darwin_images *images, const kp_kdebug_joined *image,
                             const char *path) {
    uint64_t key = kp_hash_mix(kp_hash_bytes(kp_bytes_of(image->uuid, UUID_SIZE)), image->inode);
    const kp_map_value *known = kp_map_find(&images->text_sizes, key);
    if (known)
        return known->number;
    if (images->text_sizes.count >= MAX_REMEMBERED_SIZES)
        kp_map_deinit(&images->text_sizes);
    kp_darwin_image_file file;
    kp_darwin_slice slice = {.uuid = uuid_or_null(image->uuid)};
    uint64_t size =
        kp_darwin_image_file_read(path, image->inode, slice, &file) ? file.text_size : 0;
    kp_map_insert(&images->text_sizes, key)->number = size;
    return size;
}

static bool find_region(const kp_darwin_images *images, int32_t pid, const kp_kdebug_joined *image,
                        kp_darwin_region *region) {
    return kp_darwin_region_read(images->calls, pid, image->address, region) &&
           region->address == image->address && region->inode == image->inode;
}

bool kp_darwin_images_measure(kp_darwin_images *images, int32_t pid, const kp_kdebug_joined *image,
                              kp_darwin_region *region, kp_event *event) {
    // An image without an inode lies in the shared cache, which knows its size.
    if (!image->inode)
        return false;
    const char *path = image->text;
    if (path[0] != '/' && find_region(images, pid, image, region))
        path = region->path;
    uint64_t size = text_size_of(images, image, path);
    if (!size && (path == region->path || find_region(images, pid, image, region)))
        size = region->size;
    *event = map_event(pid, KP_IMAGE_FILE, image->address, size, path, uuid_or_null(image->uuid));
    event->map.image.inode = image->inode;
    return size != 0;
}
