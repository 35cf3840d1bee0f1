#include "runtime/loans.h"

#include <stdlib.h>

#include "runtime/error.h"
#include "runtime/memory.h"

typedef struct loan {
    char *memory;   // NULL outside a loan
    int64_t asked;  // in all, including what did not fit
} loan;

static _Thread_local loan current;
static _Thread_local int64_t capacity;  // that the scratch is known to have

ag_status ag_begin_loan(void) {
    AG_ASSERT(!current.memory);
    void *memory;
    AG_TRY(ag_scratch(AG_FOR_LAYERS, capacity ? capacity : 1, &memory));
    current = (loan){.memory = memory};
    return AG_OK;
}

ag_status ag_end_loan(void) {
    const int64_t asked = current.asked;
    current = (loan){0};
    if (asked <= capacity) return AG_OK;
    capacity = 0;  // which stands if growing fails
    void *memory;
    AG_TRY(ag_scratch(AG_FOR_LAYERS, asked, &memory));
    capacity = asked;
    return AG_OK;
}

ag_status ag_allocate_for_layer(int64_t bytes, void **memory) {
    if (current.memory && bytes < capacity - current.asked) {
        *memory = current.memory + ag_reserve(&current.asked, bytes + 1);
        return AG_OK;
    }
    AG_TRY(ag_allocate(bytes, memory));
    if (current.memory) ag_reserve(&current.asked, bytes + 1);
    return AG_OK;
}

void ag_free_for_layer(void *memory) {
    const uintptr_t place = (uintptr_t)memory - (uintptr_t)current.memory;
    if (!current.memory || place >= (uint64_t)capacity) free(memory);
}
