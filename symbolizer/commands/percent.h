#pragma once

#include "base/error.h"

// Turns an option's `5` or `2.5%` into a share of 1. NULL text leaves the share as it is.
bool kp_parse_percent(const char *option, const char *text, double *share, kp_error *error);
