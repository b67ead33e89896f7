// Reads a recording, packed or not, as samples whose stacks are unwound and whose frames are placed
// in images. Distinct frames and owners are numbered from 0, so that the caller can name each once.
#pragma once

#include "formats/recording/reader.h"
#include "symbolizer/names/resolver.h"

typedef struct kp_placer kp_placer;

typedef struct {
    uint64_t time_ns;
    uint32_t cpu, owner;
    const uint32_t *frames; // Leaf first; there may be none.
    size_t depth;
    const int64_t *values; // Indexed like the reader's value types.
} kp_numbered_sample;

typedef struct {
    // Asked before the costly work. Only a sample that is wanted is taken.
    bool (*wants)(void *context, uint32_t owner, uint64_t time_ns);
    void (*take)(void *context, const kp_numbered_sample *sample);
    void *context;
    const bool *stop;
} kp_placer_client;

// Reader and resolver are borrowed. For sharing, even an imported stack loses words that are data.
kp_placer *kp_placer_create(kp_reader *reader, kp_resolver *resolver, bool is_for_sharing);
void kp_placer_destroy(kp_placer *placer);
bool kp_placer_run(kp_placer *placer, const kp_placer_client *client, kp_error *error);

const kp_placed_frame *kp_placer_frame(const kp_placer *placer, uint32_t number);
const kp_owner *kp_placer_owner(const kp_placer *placer, uint32_t number);
// Samples whose user frames were left unplaced because their process ran under Rosetta.
uint64_t kp_placer_translated_samples(const kp_placer *placer);
