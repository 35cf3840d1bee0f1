// AddressSanitizer sees a region or an arena as one block. These tell it which parts are in use,
// and in other builds they do nothing.
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(__SANITIZE_ADDRESS__)
#define AG_POISONS 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define AG_POISONS 1
#endif
#endif

#ifdef AG_POISONS
#include <sanitizer/asan_interface.h>

enum { AG_RED_ZONE = 16 };  // the bytes to leave unused after each part

static inline void ag_poison(const void *memory, int64_t bytes) {
    __asan_poison_memory_region(memory, (size_t)bytes);
}

static inline void ag_unpoison(const void *memory, int64_t bytes) {
    __asan_unpoison_memory_region(memory, (size_t)bytes);
}
#else
enum { AG_RED_ZONE = 0 };

#define ag_poison(memory, bytes) ((void)(memory), (void)(bytes))
#define ag_unpoison(memory, bytes) ((void)(memory), (void)(bytes))
#endif
