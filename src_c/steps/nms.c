// The public call for non-maximum suppression, which shares its work with the primitive.
#include <math.h>

#include "runtime/error.h"
#include "runtime/integers.h"
#include "runtime/pool.h"
#include "steps/suppression.h"
#include "tensor/tensor.h"

ag_nms_options ag_nms_defaults(void) {
    return (ag_nms_options){.iou = 0.5f, .min_score = -INFINITY, .limit = INT64_MAX};
}

static ag_status check_operand(const char *name, const ag_tensor *tensor, ag_type type) {
    AG_TRY(ag_check_tensor(name, tensor));
    AG_TRY(ag_check_type(name, tensor, type));
    AG_REQUIRE(ag_has_aligned_elements(tensor), "%s must be aligned to 4 bytes", name);
    return AG_OK;
}

static ag_status check_column(const char *name, const ag_tensor *column, ag_type type,
                              const ag_tensor *boxes) {
    AG_TRY(check_operand(name, column, type));
    AG_REQUIRE(column->rank == 1 && column->shape[0] == boxes->shape[0],
               "%s has shape %s, but must have one item for each of the %" PRId64 " boxes", name,
               AG_SHAPE(column), boxes->shape[0]);
    return AG_OK;
}

static ag_status check_options(const ag_nms_options *options) {
    AG_REQUIRE_GIVEN(options);
    AG_REQUIRE(0 <= options->iou && options->iou <= 1, "iou is %g, but must be from 0 to 1",
               options->iou);
    AG_REQUIRE(!isnan(options->min_score), "min_score is NaN");
    return ag_check_range("limit", options->limit, 0, INT64_MAX);
}

typedef struct nms_call {
    ag_suppression list;
    int64_t *kept;
    int64_t *count;
} nms_call;

static void run(const void *context, int64_t task, char *scratch) {
    (void)task;
    const nms_call *call = context;
    *call->count = ag_suppress(&call->list, (char *)call->kept, sizeof *call->kept, scratch);
}

ag_status ag_nms(const ag_tensor *boxes, const ag_tensor *scores, const ag_tensor *classes,
                 const ag_nms_options *options, int64_t *kept, int64_t *count) {
    AG_TRY(check_operand("boxes", boxes, AG_FLOAT32));
    AG_REQUIRE(boxes->rank == 2 && boxes->shape[1] == 4, "boxes has shape %s, but must be (N, 4)",
               AG_SHAPE(boxes));
    AG_TRY(check_column("scores", scores, AG_FLOAT32, boxes));
    if (classes) AG_TRY(check_column("classes", classes, AG_INT32, boxes));
    AG_TRY(check_options(options));
    AG_REQUIRE_GIVEN(count);
    const ag_suppression list = {
        .boxes = boxes->data,
        .box_stride = boxes->strides[0],
        .coordinate_stride = boxes->strides[1],
        .scores = scores->data,
        .score_stride = scores->strides[0],
        .classes = classes ? classes->data : NULL,
        .class_stride = classes ? classes->strides[0] : 0,
        .count = boxes->shape[0],
        .limit = ag_min(options->limit, boxes->shape[0]),
        .max_overlap = options->iou,
        .min_score = options->min_score > -INFINITY ? &options->min_score : NULL};
    if (!list.limit) {
        *count = 0;
        return AG_OK;
    }
    AG_REQUIRE_GIVEN(kept);
    return ag_run(&(ag_job){.run = run,
                            .context = &(nms_call){list, kept, count},
                            .tasks = 1,
                            .scratch_bytes = ag_suppression_scratch(list.count, list.limit),
                            .threads = 1});
}
