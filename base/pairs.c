#include "base/pairs.h"

void kp_pairs_deinit(kp_pairs *pairs) {
    kp_vector_deinit(&pairs->partners);
    kp_map_deinit(&pairs->others);
    pairs->count = 0;
}

uint32_t kp_pairs_number(kp_pairs *pairs, uint32_t first, uint32_t second) {
    while (pairs->partners.count <= first)
        kp_vector_push(&pairs->partners, (kp_partner){0});
    kp_partner *partner = &pairs->partners.items[first];
    if (!partner->number)
        *partner = (kp_partner){second, (uint32_t)++pairs->count};
    if (partner->second == second)
        return partner->number - 1;
    kp_map_value *other = kp_map_insert(&pairs->others, (uint64_t)first << 32 | second);
    if (!other->number)
        other->number = ++pairs->count;
    return (uint32_t)other->number - 1;
}
