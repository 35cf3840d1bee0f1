// Stands in for the header of macOS, so that test_cores.py can run that system's code on Linux.
#pragma once

#include <stddef.h>

int sysctlbyname(const char *name, void *value, size_t *bytes, void *new_value, size_t new_bytes);
