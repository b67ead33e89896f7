#include "symbolizer/names/library.h"

#include "symbolizer/demangle/demangle.h"

#include <pthread.h>

struct kp_library {
    pthread_mutex_t lock;
    kp_log *log;
    kp_modules *modules;
    kp_demangler *demangler;
    kp_cache cache;
    kp_answer_store store;
    kp_interner kept;

    kp_interner requests;
    KP_VECTOR(kp_local_image *) images; // Numbered as requests.
    kp_interner questions;
    kp_strings display_names; // Numbered as questions.
    kp_buffer scratch;
};

kp_library *kp_library_create(kp_strings symbol_folders, kp_log *log) {
    kp_library *library = kp_new(kp_library);
    pthread_mutex_init(&library->lock, NULL);
    library->log = log;
    library->modules = kp_modules_create(symbol_folders, log);
    library->demangler = kp_demangler_create(log);
    kp_cache_init(&library->cache, log);
    return library;
}

void kp_library_destroy(kp_library *library) {
    if (!library)
        return;
    for (size_t i = 0; i < library->images.count; i++)
        kp_local_image_destroy(library->images.items[i]);
    kp_vector_deinit(&library->images);
    kp_cache_deinit(&library->cache);
    kp_demangler_destroy(library->demangler);
    kp_modules_destroy(library->modules);
    kp_answer_store_deinit(&library->store);
    kp_interner_deinit(&library->kept);
    kp_interner_deinit(&library->requests);
    kp_interner_deinit(&library->questions);
    kp_vector_deinit(&library->display_names);
    kp_buffer_deinit(&library->scratch);
    pthread_mutex_destroy(&library->lock);
    free(library);
}

void kp_library_lock(kp_library *library) {
    pthread_mutex_lock(&library->lock);
}

void kp_library_unlock(kp_library *library) {
    pthread_mutex_unlock(&library->lock);
}

kp_log *kp_library_log(const kp_library *library) {
    return library->log;
}

kp_answer_store *kp_library_store(kp_library *library) {
    return &library->store;
}

kp_bytes kp_library_keep(kp_library *library, kp_bytes bytes) {
    uint32_t number = kp_intern(&library->kept, bytes.data, bytes.size);
    return library->kept.keys.items[number];
}

kp_local_image *kp_library_open(kp_library *library, const kp_local_request *request) {
    kp_local_request copy = *request;
    copy.image.path = kp_intern_string(&library->kept, request->image.path);
    copy.image.hint = kp_intern_string(&library->kept, request->image.hint);
    copy.os = request->os ? kp_intern_string(&library->kept, request->os) : NULL;
    if (request->contents.data)
        copy.contents = kp_library_keep(library, request->contents);
    kp_buffer *key = &library->scratch;
    key->size = 0;
    kp_image_encode(&copy.image, key);
    kp_buffer_put_u8(key, (uint8_t)copy.arch);
    kp_buffer_put_string(key, copy.os);
    kp_buffer_put_u64(key, (uintptr_t)copy.contents.data);
    uint32_t number = kp_intern(&library->requests, key->data, key->size);
    if (number == library->images.count) {
        kp_local_context context = {library->modules, &library->store, &library->cache};
        kp_vector_push(&library->images, kp_local_image_create(context, &copy));
    }
    return library->images.items[number];
}

void kp_library_fix_shown_names(kp_library *library, const kp_place *place) {
    for (size_t i = 0; i < place->frame_count; i++) {
        const char *name = place->frames[i].linkage_name;
        if (!kp_is_swift_name(name) || kp_answer_store_shown(&library->store, name))
            continue;
        kp_buffer brief = {0}, full = {0};
        if (kp_demangle(library->demangler, name, false, &brief) &&
            kp_demangle(library->demangler, name, true, &full))
            kp_answer_store_set_shown(
                &library->store, name,
                (kp_shown_names){kp_buffer_text(&brief), kp_buffer_text(&full)});
        kp_buffer_deinit(&brief);
        kp_buffer_deinit(&full);
    }
}

static const char *make_display_name(kp_library *library, const kp_source_frame *frame, bool full) {
    const kp_shown_names *shown = kp_answer_store_shown(&library->store, frame->linkage_name);
    if (shown)
        return full ? shown->full : shown->brief;
    library->scratch.size = 0;
    kp_put_display_name(library->demangler, frame, full, &library->scratch);
    return kp_arena_copy_string(&library->store.arena, kp_buffer_text(&library->scratch));
}

const char *kp_library_display_name(kp_library *library, const kp_source_frame *frame, bool full) {
    kp_library_lock(library);
    kp_buffer *key = &library->scratch;
    key->size = 0;
    kp_buffer_put_string(key, frame->linkage_name);
    kp_buffer_put_string(key, frame->name);
    kp_buffer_put_u8(key, full);
    uint32_t number = kp_intern(&library->questions, key->data, key->size);
    if (number == library->display_names.count)
        kp_vector_push(&library->display_names, make_display_name(library, frame, full));
    const char *name = library->display_names.items[number];
    kp_library_unlock(library);
    return name;
}
