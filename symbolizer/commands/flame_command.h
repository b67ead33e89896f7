#pragma once

#include "base/command.h"

extern const kp_command kp_flame_page_command;
// Hidden: `kprof flame` has its flags checked before it records. The operands are the names of the
// values that the recording may have.
extern const kp_command kp_check_flame_command;
