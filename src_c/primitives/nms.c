// nms(boxes, scores, limit, max_overlap, min_score): see steps/suppression.h.
//
// Boxes are (images, boxes, 4) and scores (images, classes, boxes). Each class of each image keeps
// at most `limit` boxes, which is a list of one. The last two inputs are scalars, and the last may
// be absent. As with nonzero, the results are rows and a count of those that are set. A row is an
// image, a class and a box.
#include "primitives/shapes.h"
#include "runtime/integers.h"
#include "steps/copy.h"
#include "steps/suppression.h"

enum { BOXES, SCORES, LIMIT, MAX_OVERLAP, MIN_SCORE, INPUTS };
enum { ROWS, COUNT, RESULTS };
enum { IMAGE_COLUMN, CLASS_COLUMN, BOX_COLUMN, COLUMNS };

enum { CYCLES_PER_SCORE = 10, NO_BOX = -1 };

static ag_status infer(const ag_node *node, const ag_view *const *inputs, ag_view *results) {
    (void)node;
    for (int i = 0; i < INPUTS; i++) {
        if (i != LIMIT) AG_TRY(ag_require_type(inputs[i], AG_FLOAT32));
        AG_REQUIRE(i <= LIMIT || !inputs[i] || !inputs[i]->rank, "its thresholds must be scalars");
    }
    const ag_view *boxes = inputs[BOXES];
    const ag_view *scores = inputs[SCORES];
    AG_REQUIRE(boxes->rank == 3 && scores->rank == 3 && ag_may_equal(boxes->shape[2], 4) &&
                   ag_may_equal(boxes->shape[0], scores->shape[0]) &&
                   ag_may_equal(boxes->shape[1], scores->shape[2]),
               "its boxes and scores have shapes %s and %s, but must be (images, boxes, 4) and "
               "(images, classes, boxes)",
               AG_VIEW_SHAPE(boxes), AG_VIEW_SHAPE(scores));
    int64_t limit;
    AG_TRY(ag_read_integers("limit", inputs[LIMIT], 1, &limit));
    ag_view kept = ag_like(scores);
    kept.shape[2] = limit == AG_UNKNOWN ? AG_OPEN : ag_min(ag_max(limit, 0), scores->shape[2]);
    results[ROWS] =
        (ag_view){.type = AG_INT64, .rank = 2, .shape = {ag_view_elements(&kept), COLUMNS}};
    results[COUNT] = (ag_view){.type = AG_INT64, .rank = 1, .shape = {1}};
    return AG_OK;
}

// ---- The step. Its views are the results, and then the inputs.
//
// A "list" is one class of one image. Each has its own share of the rows, so that lists can run in
// any order, and a share that is not full ends with NO_BOX. The gaps are closed afterwards.

static const ag_view *input(const ag_step *step, int index) {
    return &step->views[RESULTS + index];
}

static int64_t list_count(const ag_step *step) {
    return input(step, SCORES)->shape[0] * input(step, SCORES)->shape[1];
}

static int64_t share_of_rows(const ag_step *step) {
    return step->views[ROWS].shape[0] / ag_max(list_count(step), 1);
}

static int64_t *cell(const ag_step *step, int64_t row, int column) {
    const ag_view *rows = &step->views[ROWS];
    return (int64_t *)(ag_address(rows) + row * rows->strides[0] + column * rows->strides[1]);
}

static void run_list(const void *context, int64_t list, char *scratch) {
    const ag_step *step = context;
    const ag_view *boxes = input(step, BOXES);
    const ag_view *scores = input(step, SCORES);
    const ag_view *min_score = input(step, MIN_SCORE);
    const int64_t image = list / scores->shape[1];
    const int64_t class = list % scores->shape[1];
    const ag_suppression job = {
        .boxes = ag_address(boxes) + image * boxes->strides[0],
        .box_stride = boxes->strides[1],
        .coordinate_stride = boxes->strides[2],
        .scores = ag_address(scores) + image * scores->strides[0] + class * scores->strides[1],
        .score_stride = scores->strides[2],
        .count = scores->shape[2],
        .limit = share_of_rows(step),
        .max_overlap = *(const float *)ag_address(input(step, MAX_OVERLAP)),
        .min_score = min_score->buffer ? (const float *)ag_address(min_score) : NULL};
    const int64_t first = list * job.limit;
    const int64_t kept = ag_suppress(&job, (char *)cell(step, first, BOX_COLUMN),
                                     step->views[ROWS].strides[0], scratch);
    if (kept < job.limit) *cell(step, first + kept, BOX_COLUMN) = NO_BOX;
}

static int64_t close_gaps(const ag_step *step) {
    const int64_t classes = input(step, SCORES)->shape[1];
    const int64_t share = share_of_rows(step);
    int64_t count = 0;
    for (int64_t list = 0; share && list < list_count(step); list++) {
        for (int64_t row = list * share; row < (list + 1) * share; row++) {
            const int64_t box = *cell(step, row, BOX_COLUMN);
            if (box == NO_BOX) break;
            *cell(step, count, IMAGE_COLUMN) = list / classes;
            *cell(step, count, CLASS_COLUMN) = list % classes;
            *cell(step, count++, BOX_COLUMN) = box;
        }
    }
    return count;
}

static ag_status execute(const ag_step *step) {
    const float max_overlap = *(const float *)ag_address(input(step, MAX_OVERLAP));
    AG_REQUIRE(0 <= max_overlap && max_overlap <= 1,
               "its threshold of overlap is %g, but must be from 0 to 1", max_overlap);
    const ag_view *scores = input(step, SCORES);
    const double cycles = CYCLES_PER_SCORE * (double)ag_view_elements(scores);
    if (share_of_rows(step)) {
        AG_TRY(ag_run(&(ag_job){
            .run = run_list,
            .context = step,
            .tasks = list_count(step),
            .scratch_bytes = ag_suppression_scratch(scores->shape[2], share_of_rows(step)),
            .cycles = cycles,
            .threads = ag_threads_for(cycles)}));
    }
    *(int64_t *)ag_address(&step->views[COUNT]) = close_gaps(step);
    return AG_OK;
}

// At worst, every box is compared with all that are kept.
static double work(const ag_step *step) {
    return (double)ag_view_elements(input(step, SCORES)) * (double)share_of_rows(step);
}

static const ag_operation operation = {
    .name = "nms", .results = RESULTS, .execute = execute, .work = work};

static void plan(ag_builder *builder, const ag_node *node, const ag_view *const *inputs,
                 ag_view *results) {
    (void)node;
    ag_view views[RESULTS + INPUTS] = {0};
    for (int i = 0; i < INPUTS; i++) {
        if (inputs[i] && i != LIMIT)
            views[RESULTS + i] = ag_as_type(builder, inputs[i], AG_FLOAT32);
    }
    for (int i = 0; i < RESULTS; i++) {
        results[i] = ag_new_tensor(builder, &results[i], AG_INT64, ag_row_major(results[i].rank));
        views[i] = results[i];
    }
    ag_emit(builder, &operation, NULL, views, RESULTS + INPUTS);
}

const ag_primitive ag_nms_primitive = {.name = "nms",
                                       .min_inputs = MIN_SCORE,
                                       .max_inputs = INPUTS,
                                       .results = RESULTS,
                                       .by_value = 1 << LIMIT,
                                       .infer = infer,
                                       .plan = plan};
