#include "conv/transformed.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "conv/multiply.h"
#include "kernels/winograd_points.h"
#include "runtime/memory.h"
#include "runtime/pool.h"

enum { CHANNELS_AT_ONCE = 8 };

struct ag_transformed {
    ag_transformed *next;  // the most recently used comes first
    int users;
    const ag_filter *filter;
    const ag_kernels *kernels;
    ag_tiling tiling;
    float factors[2][AG_MAX_POINTS][AG_MAX_POINTS];  // [axis][point][tap]
    _Alignas(AG_CACHE_LINE) char packed[];
};

int64_t ag_chunk_filters(void) { return ag_max(ag_cpu->panel, 32); }

const char *ag_transformed_chunk(const ag_transformed *weights, int64_t group, int64_t first) {
    const ag_filter *filter = weights->filter;
    int64_t rows = ag_tile_products(&weights->tiling) * ag_point_depth(filter);
    return weights->packed + (group * ag_packed_row_bytes(weights->kernels, filter->filters) +
                              first * weights->kernels->word) *
                                 rows;
}

// A point's factors evaluate the kernel there, over the product of its distances to the others.
static void find_factors(const ag_axis_tiling *axis, float factors[][AG_MAX_POINTS]) {
    double points[AG_MAX_POINTS] = {0};
    int finite = axis->points - 1;
    for (int i = 0; i < finite / 2 * 2; i++) {
        points[i] = ag_winograd_pairs[axis->points][i / 2] * (i % 2 ? -1 : 1);
    }
    for (int i = 0; i < finite; i++) {
        double factor = 1;
        for (int other = 0; other < finite; other++) {
            if (other != i) factor /= points[i] - points[other];
        }
        for (int tap = 0; tap < axis->taps; tap++, factor *= points[i]) {
            factors[i][tap] = (float)factor;
        }
    }
    factors[finite][axis->taps - 1] = 1;
}

// Transforms one phase along one axis. Returns at how many points the phase counts.
static int combine_taps(const ag_kernels *kernels, const ag_axis_tiling *axis,
                        const float factors[][AG_MAX_POINTS], int64_t phase, const char *from,
                        int64_t from_stride, char *const *to, int64_t width) {
    int missing = phase >= axis->long_phases, points = axis->points - missing;
    kernels->combine(factors, axis->taps - missing, from, from_stride, to, points, width);
    return points;
}

// A few channels of one phase of one panel, and where each point's matrix has that panel.
typedef struct piece {
    const char *from;
    char *panels[AG_MAX_POINTS][AG_MAX_POINTS];
    int64_t row_bytes, channel, channels;
} piece;

static void transform_piece(const ag_transformed *weights, const piece *at, int64_t phase_y,
                            int64_t phase_x, char *scratch) {
    const ag_filter *filter = weights->filter;
    const ag_axis_tiling *y = &weights->tiling.y, *x = &weights->tiling.x;
    int64_t tap_bytes = filter->channels * at->row_bytes, bytes = at->channels * at->row_bytes;
    int64_t kernel_row_bytes = filter->size.width * tap_bytes;
    const char *from = at->from + phase_y * kernel_row_bytes + at->channel * at->row_bytes;
    char *to[AG_MAX_POINTS];
    int points = 0;
    for (int tap = 0; phase_x + tap * x->stride < filter->size.width; tap++) {
        for (int i = 0; i < y->points; i++) to[i] = scratch + (i * x->taps + tap) * bytes;
        points = combine_taps(weights->kernels, y, weights->factors[0], phase_y,
                              from + (phase_x + tap * x->stride) * tap_bytes,
                              y->stride * kernel_row_bytes, to, bytes / weights->kernels->word);
    }
    for (int i = 0; i < points; i++) {
        for (int j = 0; j < x->points - (phase_x >= x->long_phases); j++) {
            int64_t phase = phase_y * ag_phases_at(x, j) + phase_x;
            to[j] = at->panels[i][j] + phase * tap_bytes + at->channel * at->row_bytes;
        }
        combine_taps(weights->kernels, x, weights->factors[1], phase_x,
                     scratch + i * x->taps * bytes, bytes, to, bytes / weights->kernels->word);
    }
}

static void transform_panel(const void *context, int64_t task, char *scratch) {
    const ag_transformed *weights = context;
    const ag_filter *filter = weights->filter;
    const ag_axis_tiling *y = &weights->tiling.y, *x = &weights->tiling.x;
    int64_t panels = ag_ceil_div(filter->filters, weights->kernels->panel), group = task / panels;
    int64_t first = task % panels * weights->kernels->panel,
            chunk = first - first % ag_chunk_filters();
    piece at = {.from = ag_filter_panels(filter, group, first),
                .row_bytes = ag_packed_row_bytes(
                    weights->kernels, ag_min(weights->kernels->panel, filter->filters - first))};
    char *matrix = (char *)ag_transformed_chunk(weights, group, chunk);
    for (int i = 0; i < y->points; i++) {
        for (int j = 0; j < x->points; j++) {
            int64_t rows = ag_phases_at(y, i) * ag_phases_at(x, j) * ag_point_depth(filter);
            at.panels[i][j] = matrix + (first - chunk) * rows * weights->kernels->word;
            matrix += rows * ag_packed_row_bytes(weights->kernels, ag_min(ag_chunk_filters(),
                                                                          filter->filters - chunk));
        }
    }
    if (filter->integer.pieces) {
        ag_transform_integers(filter, group, first, at.panels[0][0],
                              at.panels[0][1] - at.panels[0][0]);
        return;
    }
    for (; at.channel < filter->channels; at.channel += CHANNELS_AT_ONCE) {
        at.channels = ag_min(CHANNELS_AT_ONCE, filter->channels - at.channel);
        for (int64_t phase = 0; phase < y->phases * x->phases; phase++) {
            transform_piece(weights, &at, phase / x->phases, phase % x->phases, scratch);
        }
    }
}

static ag_status build(const ag_filter *filter, const ag_tiling *tiling, ag_transformed **built) {
    const ag_kernels *kernels = ag_winograd_kernels(filter);
    int64_t bytes = filter->groups * ag_tile_products(tiling) * ag_point_depth(filter) *
                    ag_packed_row_bytes(kernels, filter->filters);
    void *memory;
    AG_TRY(ag_allocate((int64_t)sizeof **built + bytes, &memory));
    ag_transformed *weights = memory;
    *weights = (ag_transformed){.filter = filter, .kernels = kernels, .tiling = *tiling};
    find_factors(&tiling->y, weights->factors[0]);
    find_factors(&tiling->x, weights->factors[1]);
    int64_t panels = filter->groups * ag_ceil_div(filter->filters, kernels->panel);
    int64_t scratch = AG_MAX_POINTS * AG_MAX_POINTS * CHANNELS_AT_ONCE * kernels->panel * 4;
    ag_status status = ag_run(
        &(ag_job){transform_panel, weights, panels, scratch, ag_threads_for((double)bytes / 4)});
    if (status != AG_OK) free(weights);
    *built = status == AG_OK ? weights : NULL;
    return status;
}

// Guards every filter's list. It is never held for long, and never across a fork.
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

// Holds the listed weights for `tiling`, or else lists and holds `fresh`, which may be NULL.
static ag_transformed *hold(ag_filter *filter, const ag_tiling *tiling, ag_transformed *fresh) {
    lock();
    ag_transformed **link = &filter->transformed;
    while (*link && ((*link)->tiling.y.points != tiling->y.points ||
                     (*link)->tiling.x.points != tiling->x.points)) {
        link = &(*link)->next;
    }
    ag_transformed *held = *link ? *link : fresh;
    if (*link) *link = held->next;
    if (held) held->next = filter->transformed, filter->transformed = held, held->users++;
    unlock();
    return held;
}

ag_status ag_acquire_transformed(ag_filter *filter, const ag_tiling *tiling,
                                 ag_transformed **held) {
    if (!survives_fork()) return ag_fail(AG_OUT_OF_MEMORY, "cannot allocate a fork handler");
    if ((*held = hold(filter, tiling, NULL))) return AG_OK;
    ag_transformed *fresh;
    AG_TRY(build(filter, tiling, &fresh));
    if ((*held = hold(filter, tiling, fresh)) != fresh) free(fresh);  // another thread was faster
    return AG_OK;
}

// Frees the weights that nobody holds, but for the first `kept` of the list.
static void trim(ag_filter *filter, int kept) {
    for (ag_transformed **link = &filter->transformed; *link; kept--) {
        ag_transformed *weights = *link;
        if (kept > 0 || weights->users) {
            link = &weights->next;
        } else {
            *link = weights->next;
            free(weights);
        }
    }
}

void ag_release_transformed(ag_filter *filter, ag_transformed *held) {
    lock();
    held->users--;
    trim(filter, AG_KEPT_TRANSFORMS);
    unlock();
}

void ag_free_transformed(ag_filter *filter) { trim(filter, 0); }
