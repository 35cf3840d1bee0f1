#include "conv/winograd_cache.h"

#include <pthread.h>
#include <stdatomic.h>

#include "conv/arithmetic.h"
#include "runtime/loans.h"
#include "runtime/pool.h"

// ---- Making them

static int64_t panels_in_a_group(const ag_filter_bank *bank) {
    return ag_ceil_div(bank->filters, ag_winograd_gemm(bank)->panel);
}

static void transform_panel(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    const ag_winograd_weights *weights = context;
    const ag_filter_bank *bank = weights->bank;
    const int64_t panels = panels_in_a_group(bank);
    const int64_t first = task % panels * ag_winograd_gemm(bank)->panel;
    bank->arithmetic->transform_panel(weights, task / panels, first);
}

static ag_status transform(const ag_filter_bank *bank, const ag_tiling *tiling,
                           ag_winograd_weights **made) {
    const int64_t bytes = bank->groups * ag_winograd_group_bytes(bank, tiling);
    void *memory;
    AG_TRY(ag_allocate_for_layer((int64_t)sizeof(ag_winograd_weights) + bytes, &memory));
    ag_winograd_weights *weights = memory;
    *weights = (ag_winograd_weights){.bank = bank, .tiling = *tiling};
    const double cycles = (double)bytes / 4;
    const ag_status status = ag_run(&(ag_job){.run = transform_panel,
                                              .context = weights,
                                              .tasks = bank->groups * panels_in_a_group(bank),
                                              .cycles = cycles,
                                              .threads = ag_threads_for(cycles)});
    if (status != AG_OK) {
        ag_free_for_layer(weights);
        return status;
    }
    *made = weights;
    return AG_OK;
}

// ---- The lock, which guards every bank's list

// It is never held for long. A fork waits for it, or the child could find it held for ever.
static pthread_mutex_t lists = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) { pthread_mutex_lock(&lists); }
static void unlock(void) { pthread_mutex_unlock(&lists); }

// Threads that race may add these handlers twice, so only the outer pair takes the lock.
static _Thread_local int fork_depth;

static void before_fork(void) {
    if (fork_depth++ == 0) lock();
}

static void after_fork(void) {
    if (--fork_depth == 0) unlock();
}

// Tries again after a failure, as pthread_once would not.
static bool survives_fork(void) {
    static atomic_bool watching;
    if (!watching && pthread_atfork(before_fork, after_fork, after_fork) == 0) watching = true;
    return watching;
}

// ---- The list, in which the most recently used comes first

// Holds the listed weights for `tiling`. If there are none, it lists and holds `fresh`, unless that
// is NULL too.
static ag_winograd_weights *hold(ag_filter_bank *bank, const ag_tiling *tiling,
                                 ag_winograd_weights *fresh) {
    lock();
    ag_winograd_weights **link = &bank->transformed;
    while (*link && !ag_have_same_points(&(*link)->tiling, tiling)) link = &(*link)->next;
    ag_winograd_weights *held = *link ? *link : fresh;
    if (*link) *link = held->next;
    if (held) {
        held->next = bank->transformed;
        held->users++;
        bank->transformed = held;
    }
    unlock();
    return held;
}

ag_status ag_hold_winograd_weights(ag_filter_bank *bank, const ag_tiling *tiling,
                                   ag_winograd_weights **held) {
    if (!survives_fork()) return ag_fail(AG_OUT_OF_MEMORY, "cannot allocate a fork handler");
    *held = hold(bank, tiling, NULL);
    if (*held) return AG_OK;
    ag_winograd_weights *fresh;
    AG_TRY(transform(bank, tiling, &fresh));
    *held = hold(bank, tiling, fresh);
    if (*held != fresh) ag_free_for_layer(fresh);  // another thread was faster
    return AG_OK;
}

// Frees the weights that nobody holds, except among the first `kept` of the list.
static void trim(ag_filter_bank *bank, int kept) {
    ag_winograd_weights **link = &bank->transformed;
    for (int place = 0; *link; place++) {
        ag_winograd_weights *weights = *link;
        if (place < kept || weights->users) {
            link = &weights->next;
        } else {
            *link = weights->next;
            ag_free_for_layer(weights);
        }
    }
}

void ag_release_winograd_weights(ag_filter_bank *bank, ag_winograd_weights *held) {
    lock();
    held->users--;
    trim(bank, AG_KEPT_TILES);
    unlock();
}

int ag_count_winograd_weights(const ag_filter_bank *bank) {
    int count = 0;
    lock();
    for (const ag_winograd_weights *each = bank->transformed; each; each = each->next) count++;
    unlock();
    return count;
}

void ag_free_winograd_weights(ag_filter_bank *bank) { trim(bank, 0); }
