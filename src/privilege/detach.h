// For the processes that must outlast whatever happens to the user's kprof.
#pragma once

// Ignores the signals that a terminal, a shell or a shutdown sends to a whole group.
void kp_ignore_group_signals(void);
// Leaves the session and the working folder, and gives up every descriptor but kept, so that no
// pipe or disk stays busy on this process's account. kept lies above the standard three.
void kp_detach(int kept);
