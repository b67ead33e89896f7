#pragma once

#include "base/memory.h"

// What a graph of these inputs is called. It names no folder, as graphs get shared. The caller
// frees it.
char *kp_title_of(kp_strings inputs);
