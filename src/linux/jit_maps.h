// The perf map files in which runtimes name the code that they generate. All zeros is empty.
#pragma once

#include "base/log.h"
#include "base/map.h"
#include "formats/recording/sink.h"

typedef struct {
    kp_map processes; // Those with anonymous code.
    size_t open_folders;
    bool only_sampled; // Skip a process that has had no sample since the last attachment.
    bool has_usual_owner;
    uint32_t usual_owner; // Taken for that of a process that ended before it could be asked.
} kp_jit_maps;

void kp_jit_maps_deinit(kp_jit_maps *maps);
// Learns, while the process lives, where its map file would be and whose.
void kp_jit_maps_add(kp_jit_maps *maps, int32_t pid);
void kp_jit_maps_note_sample(kp_jit_maps *maps, int32_t pid);
// Sends each file whole, and forgets the processes that have ended.
void kp_jit_maps_attach(kp_jit_maps *maps, kp_sink *sink, kp_log *log);
