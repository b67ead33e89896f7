#pragma once

#include "base/command.h"

extern const kp_command kp_flame_page_command;
