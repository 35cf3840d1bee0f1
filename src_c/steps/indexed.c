#include "steps/indexed.h"

#include <stdatomic.h>
#include <string.h>

#include "runtime/integers.h"
#include "tensor/copy.h"

// The step's views. Each list of indices is broadcast to the shape of the picked tensor.
enum { PICKED, TABLE, INDICES, MAX_VIEWS = INDICES + AG_VIEW_RANK };

enum { CYCLES_PER_ITEM = 4, BYTES_PER_CYCLE = 8 };

typedef struct indexed_axis {
    int64_t size;
    int64_t strides[MAX_VIEWS];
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
    atomic_bool has_failed;
    int64_t bad_index;  // these two are set by the task that failed first
    int bad_axis;
} indexed_run;

static int first_axis(const ag_step *step) { return *(const int *)step->options; }

// The offset in the table of the item whose indices are at `at`. False if one is out of range.
INLINE bool locate(indexed_run *run, char *const *at, int lists, int64_t *offset) {
    const ag_view *table = &run->step->views[TABLE];
    *offset = 0;
    for (int i = 0; i < lists; i++) {
        const int axis = first_axis(run->step) + i;
        const int64_t given = *(const int64_t *)at[INDICES + i];
        const int64_t index = given < 0 ? given + table->shape[axis] : given;
        if (index < 0 || index >= table->shape[axis]) {
            if (!atomic_exchange(&run->has_failed, true)) {
                run->bad_index = given;
                run->bad_axis = axis;
            }
            return false;
        }
        *offset += index * table->strides[axis];
    }
    return true;
}

// Moves `count` items along the innermost axis. `bytes` is 0 for an item that needs loops.
INLINE void gather_items(indexed_run *run, char **at, int lists, int64_t count, int64_t bytes) {
    const indexed_schedule *schedule = run->step->schedule;
    const indexed_axis along = schedule->axes[0];
    for (int64_t item = 0; item < count; item++) {
        int64_t offset;
        if (!locate(run, at, lists, &offset)) return;
        if (bytes) {
            memcpy(at[PICKED], at[TABLE] + offset, (size_t)bytes);
        } else {
            ag_loop loops[AG_VIEW_RANK];
            memcpy(loops, schedule->loops, sizeof loops);
            ag_copy(at[PICKED], at[TABLE] + offset, loops, schedule->loop_count,
                    schedule->item_bytes);
        }
        for (int v = 0; v < INDICES + lists; v++) at[v] += along.strides[v];
    }
}

// Each branch compiles to a loop of its own, with more of its sizes constant.
static void gather_run(indexed_run *run, char **at, int64_t count) {
    const indexed_schedule *schedule = run->step->schedule;
    const int lists = run->step->view_count - INDICES;
    const int64_t bytes = schedule->loop_count ? 0 : schedule->item_bytes;
    if (lists == 1 && bytes == 1) {
        gather_items(run, at, 1, count, 1);
    } else if (lists == 1 && bytes == 4) {
        gather_items(run, at, 1, count, 4);
    } else if (bytes == 4) {
        gather_items(run, at, lists, count, 4);
    } else {
        gather_items(run, at, lists, count, bytes);
    }
}

static void run_task(const void *context, int64_t task, char *scratch) {
    (void)scratch;
    indexed_run *run = (indexed_run *)context;
    const ag_step *step = run->step;
    const indexed_schedule *schedule = step->schedule;
    const int64_t share = ag_ceil_div(schedule->items, schedule->job.tasks);
    const int64_t end = ag_min(share * (task + 1), schedule->items);
    for (int64_t item = share * task; item < end;) {
        char *at[MAX_VIEWS];
        for (int v = 0; v < step->view_count; v++) at[v] = ag_address(&step->views[v]);
        int64_t rest = item;
        for (const indexed_axis *axis = schedule->axes; rest; axis++) {
            const int64_t index = rest % axis->size;
            for (int v = 0; v < step->view_count; v++) at[v] += index * axis->strides[v];
            rest /= axis->size;
        }
        const int64_t width = schedule->axes[0].size;
        const int64_t count = ag_min(width - item % width, end - item);
        gather_run(run, at, count);
        item += count;
    }
}

// An axis of the picked tensor, with how each view moves along it.
static indexed_axis axis_of(const ag_step *step, int axis) {
    const ag_view *picked = &step->views[PICKED];
    const ag_view *table = &step->views[TABLE];
    indexed_axis made = {.size = picked->shape[axis]};
    for (int v = 0; v < step->view_count; v++) {
        if (v != TABLE) made.strides[v] = step->views[v].strides[axis];
    }
    const int from_the_end = axis + table->rank - picked->rank;
    if (axis < first_axis(step)) {
        made.strides[TABLE] = table->strides[axis];
    } else if (from_the_end >= first_axis(step) + step->view_count - INDICES) {
        made.strides[TABLE] = table->strides[from_the_end];
    }
    return made;
}

static bool keeps_indices(const ag_step *step, const indexed_axis *axis) {
    for (int v = INDICES; v < step->view_count; v++) {
        if (axis->strides[v]) return false;
    }
    return true;
}

static ag_status prepare(ag_step *step, ag_region *region) {
    indexed_schedule *schedule;
    AG_TAKE(schedule, region, 1);
    step->schedule = schedule;
    const ag_view *picked = &step->views[PICKED];
    const ag_axes order = ag_memory_order(picked);
    schedule->item_bytes = ag_type_bytes(picked->type);
    schedule->items = 1;
    for (int i = order.count - 1; i >= 0; i--) {
        const indexed_axis axis = axis_of(step, order.at[i]);
        if (axis.size == 1) continue;
        const ag_loop loop = {axis.size, axis.strides[TABLE], axis.strides[PICKED]};
        if (schedule->rank || !keeps_indices(step, &axis)) {
            schedule->axes[schedule->rank++] = axis;
            schedule->items *= axis.size;
        } else if (!schedule->loop_count && loop.from_stride == schedule->item_bytes &&
                   loop.to_stride == schedule->item_bytes) {
            schedule->item_bytes *= axis.size;
        } else {
            schedule->loops[schedule->loop_count++] = loop;
        }
    }
    if (!schedule->rank) schedule->axes[schedule->rank++].size = 1;
    const double bytes = (double)(ag_view_elements(picked) * ag_type_bytes(picked->type));
    const int64_t threads =
        ag_threads_for(CYCLES_PER_ITEM * (double)schedule->items + bytes / BYTES_PER_CYCLE);
    schedule->job = (ag_job){.run = run_task,
                             .tasks = ag_min(ag_tasks_for(threads), schedule->items),
                             .threads = threads};
    return AG_OK;
}

static ag_status execute(const ag_step *step) {
    indexed_run run = {.step = step};
    AG_TRY(ag_run_on(&((const indexed_schedule *)step->schedule)->job, &run));
    AG_REQUIRE(!run.has_failed, "the index %" PRId64 " is outside axis %d of shape %s",
               run.bad_index, run.bad_axis, AG_VIEW_SHAPE(&step->views[TABLE]));
    return AG_OK;
}

static const ag_operation gather_operation = {.name = "gather",
                                              .results = 1,
                                              .options_bytes = sizeof(int),
                                              .prepare = prepare,
                                              .execute = execute};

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

ag_view ag_gathered(ag_builder *builder, const ag_view *table, int axis,
                    const ag_view *const *indices, int count, const ag_view *like) {
    ag_view views[MAX_VIEWS];
    views[PICKED] =
        ag_new_tensor(builder, like, table->type, order_of_picked(table, axis, count, like->rank));
    views[TABLE] = *table;
    for (int i = 0; i < count; i++) {
        ag_view list = *indices[i];
        for (int later = axis + count; later < table->rank; later++) {
            list = ag_with_axis(&list, list.rank);
        }
        views[INDICES + i] = ag_stretched(&list, like);
    }
    ag_emit(builder, &gather_operation, &axis, views, INDICES + count);
    return views[PICKED];
}
