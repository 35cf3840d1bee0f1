#include "conv/integer_range.h"

#include "conv/integer_layout.h"
#include "runtime/error.h"

static int64_t exact_sum(const ag_convolution *c, int64_t image, ag_size2d position,
                         int64_t filter) {
    const ag_filter_bank *bank = c->bank;
    const int zero_point = c->settings->quantization.input_zero_point;
    const int padding = (int)c->settings->padding_value;
    const ag_column column = ag_column_of(bank, filter);
    const ag_span rows = ag_input_span(c, AG_H, position.height, 1);
    const ag_span columns = ag_input_span(c, AG_W, position.width, 1);
    const int64_t first_channel = filter / bank->filters * bank->channels;
    int64_t sum = ((const int32_t *)bank->bias)[filter];
    for (int64_t tap = 0; tap < rows.taps * columns.taps; tap++) {
        const int64_t y = ag_position(&rows, 0, tap / columns.taps);
        const int64_t x = ag_position(&columns, 0, tap % columns.taps);
        const bool inside = 0 <= y && y < c->in.size[AG_H] && 0 <= x && x < c->in.size[AG_W];
        const int64_t term = ag_term_of_tap(bank, 0, tap / columns.taps, tap % columns.taps);
        for (int64_t channel = 0; channel < bank->channels; channel++) {
            const int64_t offset = (first_channel + channel) * c->in.stride[AG_C];
            const int value =
                inside ? ag_read_byte(ag_pixel(&c->in, image, y, x) + offset, c->in.type) : padding;
            sum += (value - zero_point) * ag_read_term(bank, &column, term + channel);
        }
    }
    return sum;
}

ag_status ag_check_integer_sums(const ag_convolution *c) {
    if (!(c->bank->integer.any_risks & ag_risk_of(c->in.type))) return AG_OK;
    const int64_t *size = c->out.size;
    for (int64_t filter = 0; filter < size[AG_C]; filter++) {
        if (!(c->bank->integer.risks[filter] & ag_risk_of(c->in.type))) continue;
        for (int64_t pixel = 0; pixel < ag_pixels(size); pixel++) {
            const int64_t row = pixel / size[AG_W];
            const ag_size2d position = {row % size[AG_H], pixel % size[AG_W]};
            const int64_t sum = exact_sum(c, row / size[AG_H], position, filter);
            AG_REQUIRE(INT32_MIN <= sum && sum <= INT32_MAX,
                       "a sum of filter %" PRId64 " is %" PRId64 ", which overflows int32", filter,
                       sum);
        }
    }
    return AG_OK;
}
