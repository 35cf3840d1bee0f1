#include "runtime/slab.h"

#include <math.h>

#include "runtime/error.h"
#include "runtime/memory.h"
#include "runtime/poison.h"

static _Thread_local ag_slab *current;

ag_status ag_allocate_slab(ag_slab *slab, int64_t bytes) {
    // A large slab starts at a huge page. The memory before that is never touched.
    const int64_t alignment = bytes >= AG_HUGE_PAGE ? AG_HUGE_PAGE : AG_CACHE_LINE;
    const double allowance = ag_get_allowance();
    *slab = (ag_slab){.bytes = (int64_t)fmin((double)(bytes + alignment), allowance)};
    void *memory;
    AG_TRY(ag_allocate(slab->bytes, &memory));
    ag_swap_allowance(allowance);
    slab->memory = memory;
    slab->used = (int64_t)(-(uintptr_t)memory % (uintptr_t)alignment);
    ag_poison(slab->memory, slab->bytes);
    return AG_OK;
}

void ag_use_slab(ag_slab *slab) { current = slab; }

void *ag_take_from_slab(int64_t bytes) {
    const double allowance = ag_get_allowance();
    if (!current || bytes >= current->bytes - current->used || (double)bytes > allowance) {
        return NULL;
    }
    ag_swap_allowance(allowance - (double)bytes);
    char *memory = current->memory + ag_reserve(&current->used, bytes + AG_RED_ZONE);
    ag_unpoison(memory, bytes);
    return memory;
}
