// Stands between the library and what it asks of the system, through the linker's --wrap.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

// An allocation above this fails.
extern _Atomic size_t most_allocated_bytes;
// Counts requests down: for memory, a thread, thread-local storage or a fork handler. The one that
// finds it at 0 fails.
extern atomic_long requests_to_grant;
// The library's allocations that this thread made, less those that it freed.
extern _Thread_local long blocks_held;
