#include "conv/convolution.h"

ag_sink ag_open_box(const ag_convolution *c, const ag_box *box, char *scratch) {
    const ag_image out = ag_crop(&c->out, box);
    if (!c->residual.data) return ag_open_sink(&out, NULL, c->writes, scratch);
    const ag_image residual = ag_crop(&c->residual, box);
    return ag_open_sink(&out, &residual, c->writes, scratch);
}

void ag_close_box(const ag_convolution *c, const ag_sink *sink) {
    const bool kernels_activated = c->epilogue.activation != NULL;
    ag_close_sink(sink, kernels_activated ? NULL : &c->activation);
}
