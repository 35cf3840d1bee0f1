// How many cores the thread pool should use.
#pragma once

#include <stdbool.h>

// The big cores that this process may run on, within its CPU quota. At least 1.
int ag_usable_cores(void);

// The same for the Linux system whose /proc and /sys are under `root`, where the process may run
// on each CPU below `cpus` that `allowed` marks. Any file there may be missing.
int ag_usable_cores_under(const char *root, const bool *allowed, int cpus);

// All the CPUs that the calling thread, and so a thread that it starts, may run on. At least 1.
int ag_allowed_cpus(void);
