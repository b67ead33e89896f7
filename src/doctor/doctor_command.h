#pragma once

#include "base/command.h"

// The second is hidden: it is what the self-test records.
extern const kp_command kp_doctor_command, kp_workload_command;
