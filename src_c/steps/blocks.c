#include "steps/blocks.h"

#include <string.h>

#include "runtime/cpu.h"
#include "runtime/integers.h"
#include "runtime/memory.h"
#include "tensor/copy.h"

enum {
    STAGED_WIDTH = 256,  // leaves a block enough rows to be transposed by vectors
    WIDTH_UNIT = 64,     // so that only a row's last block ends within a vector
};

static void add_axis(ag_blocks *blocks, const ag_view *views, int axis) {
    for (int i = 0; i < blocks->operand_count; i++) {
        blocks->operands[i].strides[blocks->rank] = axis < 0 ? 0 : views[i].strides[axis];
    }
    blocks->sizes[blocks->rank++] = axis < 0 ? 1 : views->shape[axis];
}

// Whether, in every operand, `axis` goes on where the last axis that was added ends.
static bool continues(const ag_blocks *blocks, const ag_view *views, int axis) {
    const int last = blocks->rank - 1;
    for (int i = 0; i < blocks->operand_count; i++) {
        if (views[i].strides[axis] != blocks->operands[i].strides[last] * blocks->sizes[last]) {
            return false;
        }
    }
    return true;
}

static void swap(int64_t *list, int a, int b) {
    const int64_t kept = list[a];
    list[a] = list[b];
    list[b] = kept;
}

static void swap_axes(ag_blocks *blocks, int a, int b) {
    swap(blocks->sizes, a, b);
    for (int i = 0; i < blocks->operand_count; i++) swap(blocks->operands[i].strides, a, b);
    for (int i = 0; i < blocks->rank; i++) {
        int *axis = &blocks->counted[i];
        *axis = *axis == a ? b : *axis == b ? a : *axis;
    }
}

// If the two innermost axes would make tiny blocks, a longer one goes across the rows.
static void avoid_tiny_blocks(ag_blocks *blocks) {
    enum { TINY_ELEMENTS = 64, MIN_GAIN = 4 };
    if (blocks->sizes[0] * blocks->sizes[1] >= TINY_ELEMENTS) return;
    for (int axis = 2; axis < blocks->rank; axis++) {
        if (blocks->sizes[axis] < MIN_GAIN * blocks->sizes[1]) continue;
        swap_axes(blocks, 1, axis);
        if (blocks->sizes[0] * blocks->sizes[1] >= TINY_ELEMENTS * MIN_GAIN) return;
    }
}

// Orders the axes as the result lies in memory, and joins those that continue one another.
static void arrange_axes(ag_blocks *blocks, const ag_view *views) {
    const bool keeps_last = blocks->last_axis != AG_CUT_ANYWHERE;
    const int row_axis = keeps_last ? views->rank - 1 : -1;
    blocks->rank = 0;
    if (keeps_last) add_axis(blocks, views, row_axis);
    const ag_axes order = ag_memory_order(views);
    for (int i = order.count - 1; i >= 0; i--) {
        const int axis = order.at[i];
        if (axis == row_axis || views->shape[axis] == 1) continue;
        if (blocks->rank > keeps_last && continues(blocks, views, axis)) {
            blocks->sizes[blocks->rank - 1] *= views->shape[axis];
        } else {
            add_axis(blocks, views, axis);
        }
    }
    while (blocks->rank < 2) add_axis(blocks, views, -1);
    for (int axis = 0; axis < blocks->rank; axis++) blocks->counted[axis] = axis;
    avoid_tiny_blocks(blocks);
    if (blocks->last_axis == AG_WHOLE_COLUMNS) swap_axes(blocks, 0, 1);
}

static bool is_scattered(const ag_blocks *blocks, const ag_block_operand *operand) {
    const int64_t stride = operand->strides[0];
    return blocks->sizes[0] > 1 && stride && stride != operand->item_bytes;
}

// Whether a kernel would spend longer on starting each row than staging takes to join them.
static bool has_narrow_rows(const ag_blocks *blocks) {
    enum { NARROW_WIDTH = 16, NARROW_REPEAT = 5, MIN_ROWS = 16 };
    if (blocks->last_axis != AG_CUT_ANYWHERE || blocks->sizes[1] < MIN_ROWS) return false;
    int64_t widest = 1;
    for (int i = 0; i < blocks->operand_count; i++) {
        // An element that repeats along its row has to be copied one by one.
        const int64_t *strides = blocks->operands[i].strides;
        if (!strides[0] && strides[1]) return blocks->sizes[0] < NARROW_REPEAT;
        if (strides[0]) widest = ag_max(widest, blocks->operands[i].item_bytes);
    }
    const int64_t vector_bytes = ag_vector->lanes * (int64_t)sizeof(float);
    return blocks->sizes[0] < ag_max(NARROW_WIDTH, vector_bytes / widest);
}

// Whether its rows are not as good as one long row, or as one element.
static bool has_breaks(const ag_blocks *blocks, const ag_block_operand *operand) {
    if (!operand->strides[0]) return operand->strides[1] != 0;
    return operand->strides[1] != blocks->sizes[0] * operand->item_bytes;
}

static int64_t block_size(const ag_blocks *blocks, int axis) {
    if (axis > 1) return 1;
    return axis ? blocks->rows : blocks->width;
}

void ag_cut_into_blocks(ag_blocks *blocks, const ag_view *views) {
    AG_ASSERT(blocks->operand_count <= AG_MAX_BLOCK_OPERANDS && ag_view_elements(views) > 0);
    arrange_axes(blocks, views);
    int64_t max_width = blocks->max_elements;
    for (int i = 0; i < blocks->operand_count; i++) {
        blocks->operands[i].item_bytes = ag_type_bytes(views[i].type);
        if (is_scattered(blocks, &blocks->operands[i])) max_width = STAGED_WIDTH;
    }
    if (blocks->last_axis == AG_WHOLE_COLUMNS) {
        blocks->rows = blocks->sizes[1];
        blocks->width =
            ag_even_share(blocks->sizes[0], blocks->max_elements / blocks->rows, WIDTH_UNIT);
    } else {
        blocks->width = blocks->last_axis == AG_WHOLE_ROWS
                            ? blocks->sizes[0]
                            : ag_even_share(blocks->sizes[0], max_width, WIDTH_UNIT);
        blocks->rows = ag_clamp(blocks->max_elements / blocks->width, 1, blocks->sizes[1]);
    }
    blocks->scratch_bytes = 0;
    const bool is_narrow = has_narrow_rows(blocks);
    for (int i = 0; i < blocks->operand_count; i++) {
        ag_block_operand *operand = &blocks->operands[i];
        const bool is_staged =
            is_scattered(blocks, operand) || (is_narrow && has_breaks(blocks, operand));
        operand->has_one_row = !operand->strides[1] && !is_narrow;
        const int64_t rows = operand->has_one_row ? 1 : blocks->rows;
        const int64_t bytes = blocks->width * rows * operand->item_bytes;
        operand->staged = is_staged ? ag_reserve(&blocks->scratch_bytes, bytes) : -1;
    }
    blocks->count = 1;
    for (int axis = 0; axis < blocks->rank; axis++) {
        blocks->count *= ag_ceil_div(blocks->sizes[axis], block_size(blocks, axis));
    }
}

void ag_join_byte_rows(ag_rows *args, int operands) {
    for (int i = 0; i < operands; i++) {
        if (args->strides[i] != args->width) return;
    }
    args->width *= args->count;
    args->count = 1;
}

void ag_repeat_first(char *row, int64_t item_bytes, int64_t width) {
    for (int64_t done = 1; done < width; done *= 2) {
        memcpy(row + done * item_bytes, row, (size_t)(ag_min(done, width - done) * item_bytes));
    }
}

ag_block ag_open_block(const ag_blocks *blocks, const ag_view *views, int64_t index, char *scratch,
                       ag_block_rows *rows) {
    int64_t first[AG_VIEW_RANK] = {0};
    for (int i = 0; index; i++) {
        const int axis = blocks->counted[i];
        const int64_t count = ag_ceil_div(blocks->sizes[axis], block_size(blocks, axis));
        first[axis] = index % count * block_size(blocks, axis);
        index /= count;
    }
    ag_block block = {.width = ag_min(blocks->width, blocks->sizes[0] - first[0]),
                      .count = ag_min(blocks->rows, blocks->sizes[1] - first[1])};
    for (int i = 0; i < blocks->operand_count; i++) {
        const ag_block_operand *operand = &blocks->operands[i];
        const int64_t *strides = operand->strides;
        char *own = ag_address(&views[i]);
        for (int axis = 0; axis < blocks->rank; axis++) own += first[axis] * strides[axis];
        if (i == 0) block.result = own;
        if (operand->staged < 0) {
            const bool repeated = !strides[0] && block.width > 1;
            rows[i] = (ag_block_rows){.data = own, .stride = strides[1], .repeated = repeated};
            continue;
        }
        rows[i] =
            (ag_block_rows){.data = scratch + operand->staged,
                            .stride = operand->has_one_row ? 0 : block.width * operand->item_bytes};
        if (i == 0) continue;
        ag_loop loops[] = {{block.width, strides[0], operand->item_bytes},
                           {strides[1] ? block.count : 1, strides[1], rows[i].stride}};
        ag_copy(rows[i].data, own, loops, 2, operand->item_bytes);
        if (!strides[1] && rows[i].stride)
            ag_repeat_first(rows[i].data, rows[i].stride, block.count);
    }
    return block;
}

void ag_close_block(const ag_blocks *blocks, const ag_block *block, const ag_block_rows *rows) {
    const ag_block_operand *result = &blocks->operands[0];
    if (result->staged < 0) return;
    ag_loop loops[] = {{block->width, result->item_bytes, result->strides[0]},
                       {result->strides[1] ? block->count : 1, rows->stride, result->strides[1]}};
    ag_copy(block->result, rows->data, loops, 2, result->item_bytes);
}
