// Reads a recording, packed or not, as numbered samples whose stacks are unwound and whose frames
// are placed in images. It does so on a thread of its own, while the caller's takes the results.
#pragma once

#include "formats/recording/reader.h"
#include "symbolizer/load/numbering.h"
#include "symbolizer/names/resolver.h"

typedef struct kp_placer kp_placer;

typedef struct {
    // Asked on the placer's thread, before the costly work. Only a sample that is wanted is taken.
    bool (*wants)(void *context, uint32_t owner_number, const kp_owner *owner, uint64_t time_ns);
    // False ends the reading.
    bool (*take)(void *context, kp_sample_batch batch);
    void *context;
} kp_placer_client;

// Reader and resolver are borrowed. For sharing, even an imported stack loses words that are data.
kp_placer *kp_placer_create(kp_reader *reader, kp_resolver *resolver, bool is_for_sharing);
void kp_placer_destroy(kp_placer *placer);
// Meanwhile, the client may read only those of the reader's value types that its samples have.
bool kp_placer_run(kp_placer *placer, const kp_placer_client *client, kp_error *error);

// It grows before each batch is taken.
const kp_numbered *kp_placer_numbered(const kp_placer *placer);
// Samples whose user frames were left unplaced because their process ran under Rosetta.
uint64_t kp_placer_translated_samples(const kp_placer *placer);
