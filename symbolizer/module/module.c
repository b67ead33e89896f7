#include "symbolizer/module/module.h"

#include "symbolizer/module/binary.h"

struct kp_module {
    kp_modules *modules;
    kp_image_kind kind;
    kp_image_anchor anchor;
    bool has_id, is_macos;
    kp_binary *binary;
    const char *refusal;
    kp_file contents; // Stands for an image that came in the recording.
};

struct kp_modules {
    kp_places places;
    kp_interner keys; // An image, its architecture and its OS give a module's number.
    KP_VECTOR(kp_module *) opened;
};

kp_modules *kp_modules_create(kp_strings symbol_folders, kp_log *log) {
    kp_modules *modules = kp_new(kp_modules);
    kp_files_init(&modules->places.files, symbol_folders, log);
    return modules;
}

void kp_modules_destroy(kp_modules *modules) {
    if (!modules)
        return;
    for (size_t i = 0; i < modules->opened.count; i++) {
        kp_binary_destroy(modules->opened.items[i]->binary);
        free(modules->opened.items[i]);
    }
    kp_vector_deinit(&modules->opened);
    kp_interner_deinit(&modules->keys);
    kp_places_deinit(&modules->places);
    free(modules);
}

void kp_modules_set_system_root(kp_modules *modules, const char *root) {
    modules->places.files.system_root = root;
}

static void take_contents(kp_module *module, kp_search *search, kp_bytes contents) {
    module->contents = (kp_file){
        .path = search->path, .bytes = contents, .exists = true, .stamp = kp_hash_bytes(contents)};
    kp_object *object = kp_search_parse(search, &module->contents);
    if (object)
        kp_search_keep(search, &module->contents, object);
}

static void find_files(kp_module *module, const kp_image *image, kp_arch arch, const char *os,
                       kp_bytes contents) {
    kp_places *places = &module->modules->places;
    kp_search search = {.places = places,
                        .path = kp_intern_string(&places->files.strings, image->path),
                        .id = kp_bytes_of(image->id, image->id_size),
                        .arch = arch};
    if (contents.data)
        take_contents(module, &search, contents);
    kp_search_image(&search, image, os);
    module->refusal = search.refusal;
    if (!search.found.all.count)
        return;
    module->binary = kp_binary_create(&search);
    module->binary->is_vdso = image->kind == KP_IMAGE_VDSO;
}

static uint32_t number_module(kp_modules *modules, const kp_image *image, kp_arch arch,
                              const char *os, kp_bytes contents) {
    kp_buffer key = {0};
    kp_image_encode(image, &key);
    kp_buffer_put_u8(&key, (uint8_t)arch);
    kp_buffer_put_string(&key, os);
    kp_buffer_put_u64(&key, (uintptr_t)contents.data);
    uint32_t number = kp_intern(&modules->keys, key.data, key.size);
    kp_buffer_deinit(&key);
    return number;
}

kp_module *kp_modules_open(kp_modules *modules, const kp_image *image, kp_arch arch, const char *os,
                           kp_bytes contents) {
    uint32_t number = number_module(modules, image, arch, os, contents);
    if (number < modules->opened.count)
        return modules->opened.items[number];
    kp_module *module = kp_new(kp_module);
    kp_vector_push(&modules->opened, module);
    *module = (kp_module){.modules = modules,
                          .kind = image->kind,
                          .anchor = image->anchor,
                          .has_id = image->id_size,
                          .is_macos = os && strcmp(os, "macos") == 0};
    // Linux moves its kernel at boot, so no file matches the recorded addresses.
    bool is_linux_kernel = image->kind == KP_IMAGE_KERNEL && image->anchor == KP_ANCHOR_ADDRESS &&
                           os && strcmp(os, "linux") == 0;
    if (image->kind != KP_IMAGE_JIT && !is_linux_kernel)
        find_files(module, image, arch, os, contents);
    return module;
}

bool kp_module_locate(kp_module *module, uint64_t position, kp_spot *spot) {
    kp_binary *binary = module->binary;
    if (!binary || !kp_object_address_of(binary->object, module->anchor, position, &spot->address))
        return false;
    const kp_object_summary *summary = kp_object_summarize(binary->object);
    // A kernel collection places each segment anew, so only the anchor's own is where it seems.
    if (module->kind == KP_IMAGE_KERNEL && module->anchor != KP_ANCHOR_ADDRESS &&
        summary->format == KP_OBJECT_MACHO && position >= kp_object_code_size(binary->object))
        return false;
    *spot = (kp_spot){binary, binary->path, binary->object, spot->address,
                      spot->address - summary->base};
    return true;
}

uint64_t kp_module_fingerprint(kp_module *module) {
    return module->binary && module->has_id ? kp_binary_stamp(module->binary) | 1 : 0;
}

const char *kp_module_explain(kp_module *module) {
    if (module->binary)
        return "stripped; pass its debug file with --symbols";
    return kp_files_format(&module->modules->places.files,
                           "%s; pass a folder that has the recorded build with --symbols",
                           module->refusal ? module->refusal : "not found");
}
