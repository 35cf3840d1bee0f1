#include "conv/convolution.h"

#include "runtime/cpu.h"

ag_sink ag_open_box(const ag_convolution *c, const ag_box *box, char *scratch) {
    const ag_image out = ag_crop(&c->out, box);
    if (!c->residual.data) return ag_open_sink(&out, NULL, c->writes, scratch);
    const ag_image residual = ag_crop(&c->residual, box);
    if (!ag_is_byte(c->writes)) return ag_open_sink(&out, &residual, c->writes, scratch);
    ag_sink sink = ag_open_sink(&out, NULL, c->writes, scratch);
    sink.residual = residual;
    return sink;
}

// `made` and `residual` are one row of pixels each.
static void apply_to_row(const ag_post_ops *ops, const ag_image *made, const ag_image *residual) {
    const int64_t channels = made->size[AG_C];
    const int64_t stride = made->stride[AG_W];
    ag_rows rows = {.data = {made->data, made->data},
                    .strides = {stride, stride, stride},
                    .count = made->size[AG_W],
                    .width = channels};
    if (stride == channels && (!residual->data || residual->stride[AG_W] == channels)) {
        rows.width *= rows.count;
        rows.count = 1;
    }
    if (ops->table) ag_vector->look_up(ops->table, &rows);
    if (!residual->data) return;
    const int place = ops->residual_is_first ? 1 : 2;
    rows.data[2] = made->data;
    rows.data[place] = residual->data;
    rows.strides[place] = residual->stride[AG_W];
    ag_vector->add_bytes(&ops->sum, &rows);
}

static void apply_post_ops(const ag_post_ops *ops, ag_image made, ag_image residual) {
    AG_ASSERT(!residual.data || ag_is_kernel_ready(&residual, made.type));
    ag_join_rows((ag_image *[]){&made, &residual}, residual.data ? 2 : 1);
    ag_image made_row = made;
    ag_image residual_row = residual;
    for (int64_t n = 0; n < made.size[AG_N]; n++) {
        for (int64_t y = 0; y < made.size[AG_H]; y++) {
            made_row.data = ag_pixel(&made, n, y, 0);
            if (residual.data) residual_row.data = ag_pixel(&residual, n, y, 0);
            apply_to_row(ops, &made_row, &residual_row);
        }
    }
}

void ag_close_box(const ag_convolution *c, const ag_sink *sink) {
    const ag_post_ops *ops = &c->settings->post_ops;
    if (ops->table || sink->residual.data) apply_post_ops(ops, sink->image, sink->residual);
    const bool kernels_activated = c->epilogue.activation != NULL;
    // A model's float32 layer may store float16, in which activating takes a third of the time.
    const bool rounds_first =
        ag_f16 && c->in.type == AG_FLOAT32 && ag_is_kernel_ready(&sink->out, AG_FLOAT16);
    ag_close_sink(sink, kernels_activated || rounds_first ? NULL : &c->activation);
    if (rounds_first) ag_activate_image(sink->out, &c->activation);
}
