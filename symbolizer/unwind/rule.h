// How to get from a frame to its caller at one address.
#pragma once

typedef struct kp_unwind_rule kp_unwind_rule;
