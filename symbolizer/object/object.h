// One parsed ELF file or Mach-O slice. Parsing does no I/O and knows no host OS; the file's bytes
// are borrowed. Addresses are as linked.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "formats/recording/facts.h"

typedef struct kp_object kp_object;

typedef enum { KP_OBJECT_ELF, KP_OBJECT_MACHO } kp_object_format;

typedef struct {
    kp_object_format format;
    kp_arch arch;
    bool is_program;
    kp_bytes id;   // UUID or build id; may be empty.
    uint64_t base; // The address of the header.
} kp_object_summary;

typedef struct {
    uint64_t address;
    kp_bytes bytes; // Inflated if it was compressed.
} kp_section;

// Of a fat file, takes the slice with this id or, when id is empty, this architecture.
kp_object *kp_object_create(kp_bytes file, kp_bytes id, kp_arch arch, kp_error *error);
void kp_object_destroy(kp_object *object);

const kp_object_summary *kp_object_summarize(const kp_object *object);
// By ELF-style name in both formats: ".eh_frame", ".unwind_info", ".debug_line". False when the
// section is absent or has no bytes in this file.
bool kp_object_section(kp_object *object, const char *name, kp_section *section);
// What is loaded at address, up to the end of its segment; empty if this file does not have it.
kp_bytes kp_object_bytes_at(const kp_object *object, uint64_t address);
