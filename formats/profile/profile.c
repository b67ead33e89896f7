#include "formats/profile/profile.h"

void kp_profile_deinit(kp_profile *profile) {
    kp_interner *tables[] = {&profile->strings,   &profile->images,   &profile->functions,
                             &profile->locations, &profile->contexts, &profile->stacks};
    for (size_t i = 0; i < sizeof tables / sizeof(kp_interner *); i++)
        kp_interner_deinit(tables[i]);
    for (size_t i = 0; i < KP_MAX_VALUES; i++)
        kp_vector_deinit(&profile->columns[i]);
    kp_vector_deinit(&profile->rows);
    kp_map_deinit(&profile->row_numbers);
    kp_map_deinit(&profile->groups);
    kp_buffer_deinit(&profile->scratch);
    *profile = (kp_profile){0};
}

// The structs are their own keys, so padding would make equal things differ.
_Static_assert(sizeof(kp_image_file) == 24 && sizeof(kp_function) == 32 &&
                   sizeof(kp_location) == 16 && sizeof(kp_context) == 40,
               "a profile's keys must have no padding");

uint32_t kp_profile_add_image(kp_profile *profile, kp_image_file image) {
    image.path = kp_intern_string(&profile->strings, image.path);
    image.build_id = kp_intern_string(&profile->strings, image.build_id);
    return kp_intern(&profile->images, &image, sizeof image);
}

uint32_t kp_profile_add_function(kp_profile *profile, kp_function function) {
    function.name = kp_intern_string(&profile->strings, function.name);
    function.system_name = kp_intern_string(&profile->strings, function.system_name);
    function.file = kp_intern_string(&profile->strings, function.file);
    return kp_intern(&profile->functions, &function, sizeof function);
}

uint32_t kp_profile_add_location(kp_profile *profile, const kp_location *head,
                                 const kp_line *lines) {
    profile->scratch.size = 0;
    kp_buffer_put(&profile->scratch, head, sizeof *head);
    kp_buffer_put(&profile->scratch, lines, head->line_count * sizeof *lines);
    return kp_intern(&profile->locations, profile->scratch.data, profile->scratch.size);
}

uint32_t kp_profile_add_marker(kp_profile *profile, const char *name) {
    kp_function function = {.name = name, .is_stand_in = true};
    kp_line line = {.function = kp_profile_add_function(profile, function)};
    return kp_profile_add_location(profile, &(kp_location){.image = KP_NO_IMAGE, .line_count = 1},
                                   &line);
}

uint32_t kp_profile_add_context(kp_profile *profile, kp_context context) {
    context.process = kp_intern_string(&profile->strings, context.process);
    context.thread = kp_intern_string(&profile->strings, context.thread);
    context.command = kp_intern_string(&profile->strings, context.command);
    return kp_intern(&profile->contexts, &context, sizeof context);
}

uint32_t kp_profile_add_stack(kp_profile *profile, const uint32_t *locations, size_t depth) {
    return kp_intern(&profile->stacks, locations, depth * sizeof *locations);
}

// Numbers distinct pairs from 1.
static uint32_t number_pair(kp_map *numbers, uint32_t first, uint32_t second) {
    kp_map_value *known = kp_map_insert(numbers, (uint64_t)first << 32 | second);
    if (!known->number)
        known->number = numbers->count;
    return (uint32_t)known->number;
}

void kp_profile_add(kp_profile *profile, kp_row row, const int64_t *values) {
    uint32_t group = number_pair(&profile->groups, row.context, row.slice);
    uint32_t number = number_pair(&profile->row_numbers, row.stack, group) - 1;
    if (number == profile->rows.count)
        kp_vector_push(&profile->rows, row);
    for (size_t type = 0; type < profile->types.count; type++) {
        if (!values[type])
            continue;
        while (profile->columns[type].count <= number)
            kp_vector_push(&profile->columns[type], 0);
        int64_t *sum = &profile->columns[type].items[number];
        *sum = kp_saturating_add(*sum, values[type]);
    }
}

int64_t kp_profile_total(const kp_profile *profile, size_t type) {
    int64_t total = 0;
    for (size_t row = 0; row < profile->columns[type].count; row++)
        total = kp_saturating_add(total, profile->columns[type].items[row]);
    return total;
}
