#include "steps/indexed.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "runtime/integers.h"
#include "steps/map.h"
#include "steps/wide_types.h"
#include "tensor/copy.h"

// A gather's views are the picked tensor, the table and the lists. A scatter's are the new table,
// the updates, the lists and the old table. Each list is broadcast to the picked tensor or updates.
enum { TO, FROM, INDICES, MAX_WALKED = INDICES + AG_VIEW_RANK };

enum { CYCLES_PER_ITEM = 4, BYTES_PER_CYCLE = 8 };

typedef struct indexed_options {
    ag_indexing indexing;
    bool scatters;
    ag_combination combination;
} indexed_options;

typedef struct indexed_axis {
    int64_t size;
    int64_t strides[MAX_WALKED];
} indexed_axis;

// An "item" is what moves for one set of indices: the innermost axes, along which they stay the
// same.
typedef struct indexed_schedule {
    int64_t item_bytes;  // that are adjacent on both sides
    ag_loop loops[AG_VIEW_RANK];
    int64_t loop_count;               // of an item that is not all adjacent
    indexed_axis axes[AG_VIEW_RANK];  // over the items, innermost first
    int rank;
    int64_t items;
    ag_job job;
} indexed_schedule;

typedef struct indexed_run {
    const ag_step *step;
    atomic_int has_failed;  // not a bool, which ARMv6 cannot exchange
    int64_t bad_index;      // these two are set by the task that failed first
    int bad_axis;
} indexed_run;

static const indexed_options *options_of(const ag_step *step) { return step->options; }
static int table_of(const ag_step *step) { return options_of(step)->scatters ? TO : FROM; }
static int picked_of(const ag_step *step) { return options_of(step)->scatters ? FROM : TO; }
static int walked_views(const ag_step *step) { return INDICES + options_of(step)->indexing.count; }

// ---- Moving one item

// Sums and products are made in `arithmetic`, so that those of integers wrap. NaN wins over any
// number.
#define DEFINE_COMBINE(name, type, arithmetic)                                                \
    INLINE void name(ag_combination combination, type *to, const type *from, int64_t count) { \
        for (int64_t i = 0; i < count; i++) {                                                 \
            const type a = to[i];                                                             \
            const type b = from[i];                                                           \
            switch (combination) {                                                            \
            case AG_COMBINE_NONE: AG_UNREACHABLE();                                           \
            case AG_COMBINE_ADD: to[i] = (type)((arithmetic)a + (arithmetic)b); break;        \
            case AG_COMBINE_MULTIPLY: to[i] = (type)((arithmetic)a * (arithmetic)b); break;   \
            case AG_COMBINE_MAXIMUM: to[i] = b > a || isnan((double)b) ? b : a; break;        \
            case AG_COMBINE_MINIMUM: to[i] = b < a || isnan((double)b) ? b : a; break;        \
            }                                                                                 \
        }                                                                                     \
    }
DEFINE_COMBINE(combine_float32, float, float)
DEFINE_COMBINE(combine_float64, double, double)
DEFINE_COMBINE(combine_int64, int64_t, uint64_t)
DEFINE_COMBINE(combine_uint64, uint64_t, uint64_t)

INLINE void combine(ag_combination combination, ag_type type, void *to, const void *from,
                    int64_t bytes) {
    if (type == AG_FLOAT32) {
        // Sums of rows are by far the most common, as in a graph network.
        const int64_t vectors =
            combination == AG_COMBINE_ADD ? bytes / (int64_t)sizeof(floats4) : 0;
        for (int64_t v = 0; v < vectors; v++) ((floats4 *)to)[v] += ((const floats4 *)from)[v];
        combine_float32(combination, (float *)to + 4 * vectors, (const float *)from + 4 * vectors,
                        bytes / (int64_t)sizeof(float) - 4 * vectors);
    } else if (type == AG_FLOAT64) {
        combine_float64(combination, to, from, bytes / (int64_t)sizeof(double));
    } else if (type == AG_INT64) {
        combine_int64(combination, to, from, bytes / (int64_t)sizeof(int64_t));
    } else {
        combine_uint64(combination, to, from, bytes / (int64_t)sizeof(uint64_t));
    }
}

static void copy_by_loops(const indexed_schedule *schedule, char *to, const char *from) {
    ag_loop loops[AG_VIEW_RANK];
    memcpy(loops, schedule->loops, sizeof loops);
    ag_copy(to, from, loops, schedule->loop_count, schedule->item_bytes);
}

// ---- Walking over the items

typedef enum item_move { GATHER, REPLACE, COMBINE } item_move;

static void fail(indexed_run *run, int64_t index, int axis) {
    if (atomic_exchange(&run->has_failed, true)) return;
    run->bad_index = index;
    run->bad_axis = axis;
}

// Items along the schedule's two innermost axes, and where each view has the first of them.
typedef struct item_block {
    char *at[MAX_WALKED];
    int64_t width;
    int64_t rows;
} item_block;

// `bytes` is 0 for an item that needs loops.
INLINE void move_items(indexed_run *run, const item_block *block, item_move move, int lists,
                       int64_t bytes) {
    // These are copies, as the compiler must assume that a store of bytes changes the originals.
    const indexed_schedule *schedule = run->step->schedule;
    const indexed_options options = *options_of(run->step);
    const ag_view *table = &run->step->views[table_of(run->step)];
    const ag_type type = table->type;
    const int64_t width = block->width;
    int64_t strides[MAX_WALKED];
    int64_t table_sizes[AG_VIEW_RANK];
    int64_t table_strides[AG_VIEW_RANK];
    for (int v = 0; v < INDICES + lists; v++) strides[v] = schedule->axes[0].strides[v];
    for (int i = 0; i < lists; i++) {
        table_sizes[i] = table->shape[options.indexing.axis + i];
        table_strides[i] = table->strides[options.indexing.axis + i];
    }

    for (int64_t row = 0; row < block->rows; row++) {
        const int64_t *row_strides = schedule->axes[1].strides;
        char *const row_to = block->at[TO] + row * row_strides[TO];
        const char *const row_from = block->at[FROM] + row * row_strides[FROM];
        const char *indices[AG_VIEW_RANK];
        for (int i = 0; i < lists; i++) {
            indices[i] = block->at[INDICES + i] + row * row_strides[INDICES + i];
        }
        for (int64_t item = 0; item < width; item++) {
            int64_t offset = 0;
            for (int i = 0; i < lists; i++) {
                int64_t index = *(const int64_t *)(indices[i] + item * strides[INDICES + i]);
                if (__builtin_expect((uint64_t)index >= (uint64_t)table_sizes[i], false)) {
                    if (index >= 0 || index < -table_sizes[i]) {
                        fail(run, index, options.indexing.axis + i);
                        return;
                    }
                    index += table_sizes[i];
                }
                offset += index * table_strides[i];
            }
            char *to = row_to + item * strides[TO] + (move == GATHER ? 0 : offset);
            const char *from = row_from + item * strides[FROM] + (move == GATHER ? offset : 0);
            if (move == COMBINE) {
                combine(options.combination, type, to, from, bytes);
            } else if (bytes) {
                memcpy(to, from, (size_t)bytes);
            } else {
                copy_by_loops(schedule, to, from);
            }
        }
    }
}

// Each branch compiles to a loop of its own, with more of its sizes constant.
INLINE void move_by_size(indexed_run *run, const item_block *block, item_move move) {
    const indexed_schedule *schedule = run->step->schedule;
    const int lists = options_of(run->step)->indexing.count;
    const int64_t bytes = schedule->loop_count ? 0 : schedule->item_bytes;
    if (lists == 1 && bytes == 1 && move == GATHER) {
        move_items(run, block, move, 1, 1);
    } else if (lists == 1 && bytes == 4) {
        move_items(run, block, move, 1, 4);
    } else if (lists == 1 && bytes == 8) {
        move_items(run, block, move, 1, 8);
    } else if (lists == 1) {
        move_items(run, block, move, 1, bytes);
    } else if (bytes == 4) {
        move_items(run, block, move, lists, 4);
    } else {
        move_items(run, block, move, lists, bytes);
    }
}

static void move_block(indexed_run *run, const item_block *block) {
    const indexed_options *options = options_of(run->step);
    if (!options->scatters) {
        move_by_size(run, block, GATHER);
    } else if (options->combination == AG_COMBINE_NONE) {
        move_by_size(run, block, REPLACE);
    } else {
        move_by_size(run, block, COMBINE);
    }
}

static void run_task(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    indexed_run *run = (indexed_run *)context;
    const ag_step *step = run->step;
    const indexed_schedule *schedule = step->schedule;
    const indexed_axis *axes = schedule->axes;
    const int views = walked_views(step);
    const int64_t share = ag_ceil_div(schedule->items, schedule->job.tasks);
    const int64_t end = ag_min(share * (task + 1), schedule->items);
    for (int64_t item = share * task; item < end;) {
        item_block block;
        int64_t place[AG_VIEW_RANK] = {0};
        for (int v = 0; v < views; v++) block.at[v] = ag_address(&step->views[v]);
        for (int64_t axis = 0, rest = item; rest; axis++) {
            place[axis] = rest % axes[axis].size;
            rest /= axes[axis].size;
            for (int v = 0; v < views; v++) block.at[v] += place[axis] * axes[axis].strides[v];
        }
        block.width = ag_min(axes[0].size - place[0], end - item);
        const bool has_whole_rows = schedule->rank > 1 && block.width == axes[0].size;
        block.rows =
            has_whole_rows ? ag_min(axes[1].size - place[1], (end - item) / block.width) : 1;
        move_block(run, &block);
        item += block.width * block.rows;
    }
}

// ---- Scheduling

// The axis of the table that goes with one of the picked tensor, or -1 if that is the indices'.
static int table_axis(const ag_step *step, int axis) {
    const ag_indexing indexing = options_of(step)->indexing;
    const int from_the_end =
        axis + step->views[table_of(step)].rank - step->views[picked_of(step)].rank;
    if (axis < indexing.axis) return axis;
    return from_the_end >= indexing.axis + indexing.count ? from_the_end : -1;
}

// An axis of the picked tensor, with how each view moves along it.
static indexed_axis axis_of(const ag_step *step, int axis) {
    const int own = table_axis(step, axis);
    indexed_axis made = {.size = step->views[picked_of(step)].shape[axis]};
    for (int v = 0; v < walked_views(step); v++) {
        const int64_t *strides = step->views[v].strides;
        if (v != table_of(step)) {
            made.strides[v] = strides[axis];
        } else if (own >= 0) {
            made.strides[v] = strides[own];
        }
    }
    return made;
}

// As the result lies in memory. The axes along which a scatter's updates may meet are then put in
// their own order, so that the layout does not decide which update comes last.
static ag_axes order_of_walk(const ag_step *step) {
    ag_axes order = ag_memory_order(&step->views[picked_of(step)]);
    int next = options_of(step)->indexing.axis;
    for (int i = 0; options_of(step)->scatters && i < order.count; i++) {
        if (table_axis(step, order.at[i]) < 0) order.at[i] = next++;
    }
    return order;
}

static bool may_be_in_item(const ag_step *step, const indexed_axis *axis) {
    for (int v = INDICES; v < walked_views(step); v++) {
        if (axis->strides[v]) return false;
    }
    return axis->strides[TO] != 0;
}

// Joins it to the last axis if it goes on where that ends, in every view.
static void add_axis(indexed_schedule *schedule, const indexed_axis *axis) {
    indexed_axis *last = &schedule->axes[ag_max(schedule->rank - 1, 0)];
    bool continues = schedule->rank > 0;
    for (int v = 0; v < MAX_WALKED; v++) {
        continues &= axis->strides[v] == last->strides[v] * last->size;
    }
    if (continues) {
        last->size *= axis->size;
    } else {
        schedule->axes[schedule->rank++] = *axis;
    }
    schedule->items *= axis->size;
}

static ag_status prepare(ag_step *step, ag_region *region) {
    indexed_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    const indexed_options *options = options_of(step);
    const ag_view *picked = &step->views[picked_of(step)];
    const ag_axes order = order_of_walk(step);
    schedule->item_bytes = ag_type_bytes(picked->type);
    schedule->items = 1;
    for (int i = order.count - 1; i >= 0; i--) {
        const indexed_axis axis = axis_of(step, order.at[i]);
        if (axis.size == 1) continue;
        const ag_loop loop = {axis.size, axis.strides[FROM], axis.strides[TO]};
        const bool is_in_item = !schedule->rank && may_be_in_item(step, &axis);
        if (is_in_item && !schedule->loop_count && loop.from_stride == schedule->item_bytes &&
            loop.to_stride == schedule->item_bytes) {
            schedule->item_bytes *= axis.size;
        } else if (is_in_item && options->combination == AG_COMBINE_NONE) {
            schedule->loops[schedule->loop_count++] = loop;
        } else {
            add_axis(schedule, &axis);
        }
    }
    if (!schedule->rank) schedule->axes[schedule->rank++].size = 1;
    const double bytes = (double)(ag_view_elements(picked) * ag_type_bytes(picked->type));
    const double cycles = CYCLES_PER_ITEM * (double)schedule->items + bytes / BYTES_PER_CYCLE;
    // Any two updates may meet, so one thread makes them all.
    const int64_t threads = options->scatters ? 1 : ag_threads_for(cycles);
    schedule->job = (ag_job){.run = run_task,
                             .tasks = ag_min(ag_tasks_for(threads), schedule->items),
                             .cycles = cycles,
                             .threads = threads};
    return AG_OK;
}

// ---- The steps

static ag_status execute(const ag_step *step) {
    indexed_run run = {.step = step};
    AG_TRY(ag_run_on(&((const indexed_schedule *)step->schedule)->job, &run));
    AG_REQUIRE(!run.has_failed, "the index %" PRId64 " is outside axis %d of shape %s",
               run.bad_index, run.bad_axis, AG_VIEW_SHAPE(&step->views[table_of(step)]));
    return AG_OK;
}

// The copy is no step of its own. The planner could remove that, and so change the old table.
static ag_status execute_scatter(const ag_step *step) {
    ag_tensor to;
    ag_tensor old;
    AG_TRY(ag_copy_tensor(ag_tensor_of(&step->views[TO], &to),
                          ag_tensor_of(&step->views[walked_views(step)], &old)));
    return execute(step);
}

// It reads no more of the table than it picks.
static double gather_work(const ag_step *step) {
    return (double)ag_view_elements(&step->views[TO]);
}

static const ag_operation gather_operation = {.name = "gather",
                                              .results = 1,
                                              .options_bytes = sizeof(indexed_options),
                                              .prepare = prepare,
                                              .execute = execute,
                                              .work = gather_work};

static const ag_operation scatter_operation = {.name = "scatter",
                                               .results = 1,
                                               .options_bytes = sizeof(indexed_options),
                                               .prepare = prepare,
                                               .execute = execute_scatter};

// The indices' axes lie where the table's first indexed axis does, and the others as they did.
static ag_axes order_of_picked(const ag_view *table, int axis, int count, int rank) {
    const ag_axes given = ag_memory_order(table);
    const int added = rank - table->rank;
    ag_axes order = {0};
    for (int i = 0; i < given.count; i++) {
        const int own = given.at[i];
        for (int j = 0; own == axis && j < count + added; j++) order.at[order.count++] = axis + j;
        if (own < axis) order.at[order.count++] = own;
        if (own >= axis + count) order.at[order.count++] = own + added;
    }
    return order;
}

static void stretch_lists(const ag_view *table, ag_indexing indexing, const ag_view *const *indices,
                          const ag_view *picked, ag_view *lists) {
    const int later = indexing.is_elementwise ? 0 : table->rank - indexing.axis - indexing.count;
    for (int i = 0; i < indexing.count; i++) {
        ag_view list = *indices[i];
        for (int axis = 0; axis < later; axis++) list = ag_with_axis(&list, list.rank);
        lists[i] = ag_stretched(&list, picked);
    }
}

ag_view ag_gathered_by(ag_builder *builder, const ag_view *table, ag_indexing indexing,
                       const ag_view *const *indices, const ag_view *like) {
    const ag_axes order = order_of_picked(table, indexing.axis, indexing.count, like->rank);
    ag_view views[MAX_WALKED];
    views[TO] = ag_new_tensor(builder, like, table->type, order);
    views[FROM] = *table;
    stretch_lists(table, indexing, indices, like, &views[INDICES]);
    const indexed_options options = {.indexing = indexing};
    ag_emit(builder, &gather_operation, &options, views, INDICES + indexing.count);
    return views[TO];
}

ag_view ag_scattered(ag_builder *builder, const ag_view *table, ag_indexing indexing,
                     const ag_view *const *indices, const ag_view *updates,
                     ag_combination combination) {
    AG_ASSERT(table->type == updates->type);
    AG_ASSERT(combination == AG_COMBINE_NONE || ag_is_wide(table->type));
    if (!ag_view_elements(updates)) return *table;
    ag_view views[MAX_WALKED + 1];
    views[TO] = ag_new_tensor(builder, table, table->type, ag_order_of_largest(table, &table, 1));
    views[FROM] = *updates;
    stretch_lists(table, indexing, indices, updates, &views[INDICES]);
    views[INDICES + indexing.count] = *table;
    const indexed_options options = {indexing, .scatters = true, .combination = combination};
    ag_emit(builder, &scatter_operation, &options, views, INDICES + indexing.count + 1);
    return views[TO];
}
