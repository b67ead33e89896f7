// A profile as it leaves the machine. A server makes a series of each set of labels, so rows are
// merged until only the process's name and waiting tell them apart.
#pragma once

#include "formats/profile/profile.h"

// The result borrows the stacks of from, so it is only for reading and for kp_outgoing_deinit,
// which it needs whatever the result. Its rows are in the same order whenever from's are.
bool kp_outgoing_init(kp_profile *outgoing, const kp_profile *from, kp_error *error);
void kp_outgoing_deinit(kp_profile *outgoing);

// The name that the servers' own agents give such a series. The caller frees it.
char *kp_outgoing_series_name(const kp_profile *outgoing);
