// The tensors of a plan: strided views of buffers, which have no address until the plan runs.
//
// A view always has the model's order of axes. "Channels-last" is a matter of its strides alone.
#pragma once

#include "armgemm_graph.h"
#include "tensor/tensor.h"

// The axes of an image in a model.
enum { AG_IMAGE, AG_CHANNEL, AG_ROW, AG_COLUMN };

typedef enum ag_home {
    AG_CONSTANT,  // it belongs to the model, and so is never written
    AG_EARLY,     // it belongs to the plan, and was filled while that was made
    AG_IN_ARENA,
    AG_OUTSIDE,  // an input or a result of the plan, whose address each run gives
} ag_home;

typedef struct ag_buffer {
    ag_home home;
    char *address;
    int64_t bytes;
    struct ag_buffer *next;  // of those that one plan made

    // The planner finds these once it has all the steps.
    struct ag_use *uses;  // the views of it in those steps; NULL if there are none
    int64_t first_step;
    int64_t last_step;
    int64_t arena_offset;
} ag_buffer;

typedef struct ag_view {
    ag_buffer *buffer;  // NULL for an absent operand, and where only a type and a shape are meant
    int64_t offset;
    ag_type type;
    int rank;
    bool is_partial;  // as in ag_array
    int64_t shape[AG_VIEW_RANK];
    int64_t strides[AG_VIEW_RANK];
} ag_view;

// Some axes, in an order. In the order of memory, the outermost comes first.
typedef struct ag_axes {
    int count;
    int at[AG_VIEW_RANK];
} ag_axes;

// ---- Reading a view

static inline bool ag_is_known(const ag_view *view) {
    return view->buffer && (view->buffer->home == AG_CONSTANT || view->buffer->home == AG_EARLY);
}

static inline char *ag_address(const ag_view *view) { return view->buffer->address + view->offset; }

// AG_OPEN if any size is, unless another is 0.
int64_t ag_view_elements(const ag_view *view);
bool ag_have_same_shape(const ag_view *a, const ag_view *b);
// Whether all its elements are one element in memory.
bool ag_is_uniform(const ag_view *view);
// Fills `tensor` and returns it, or returns NULL for an absent view.
const ag_tensor *ag_tensor_of(const ag_view *view, ag_tensor *tensor);
// Makes `view` one of `buffer`, which it points at the array's data.
void ag_view_array(ag_view *view, ag_buffer *buffer, const ag_array *array);
ag_array ag_array_of(const ag_view *view);

ag_shape_text ag_format_view(const ag_view *view);
#define AG_VIEW_SHAPE(view) (ag_format_view(view).text)

// ---- Orders of axes

ag_axes ag_row_major(int rank);
ag_axes ag_channels_last(int rank);
// An axis of size 1 goes inside one of equal stride, as lone channels do.
ag_axes ag_memory_order(const ag_view *view);
bool ag_has_axis(const ag_axes *axes, int axis);
// The other axes in their order, and then these.
ag_axes ag_moved_last(const ag_axes *axes, int rank);

// ---- Views of views

// Gives it the strides of an array with no gaps, and returns the bytes of that.
int64_t ag_lay_out(ag_view *view, ag_axes order);
ag_view ag_permuted(const ag_view *view, const ag_axes *axes);
// The view must broadcast to the shape of `like`.
ag_view ag_stretched(const ag_view *view, const ag_view *like);
// Keeps `count` indices of an axis, `step` apart, from `start` on.
ag_view ag_narrowed(const ag_view *view, int axis, int64_t start, int64_t count, int64_t step);
// With a new axis of size 1 at `axis`, for which there must be room.
ag_view ag_with_axis(const ag_view *view, int axis);
// Sees the same elements in the shape that `result` has. False if no strides can describe that.
bool ag_try_reshape(const ag_view *view, ag_view *result);
