// How many cores the thread pool should use by default.
#ifndef AG_RUNTIME_CORES_H
#define AG_RUNTIME_CORES_H

#include <stdbool.h>

// The big cores that this process may run on, within its CPU quota. At least 1.
int ag_usable_cores(void);

// The same for the Linux system whose /proc and /sys are under `root`, where the process may run
// on each CPU below `cpus` that `allowed` marks. Any file there may be missing.
int ag_usable_cores_under(const char *root, const bool *allowed, int cpus);

#endif
