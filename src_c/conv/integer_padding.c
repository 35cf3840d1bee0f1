#include "conv/integer_padding.h"

#include <math.h>
#include <string.h>

#include "conv/integer_layout.h"
#include "gemm/multiply.h"
#include "runtime/memory.h"
#include "runtime/tuning.h"

// The sizes of buffers on the stack.
enum {
    MAX_COLUMNS = 4 * AG_MAX_PANEL,  // of biases
    MAX_HELD_PIXELS = 256,
    MAX_HELD_SUMS = 16 * MAX_HELD_PIXELS,
    MAX_BANDS = 16,
};

// The product for some of a box's filters.
typedef struct product {
    const ag_convolution *c;
    const int64_t *size;  // of the box
    ag_span down, across;
    int64_t first_filter;
    ag_gemm_args args;
} product;

static product with_filters(product p, int64_t first, int64_t count) {
    p.first_filter += first;
    p.args.b += first * AG_ELEMENT_TERMS * p.args.b_depth;
    p.args.c += first * ag_type_bytes(p.c->writes);
    p.args.columns = ag_min(count, p.args.columns - first);
    p.args.epilogue = ag_epilogue_from(p.c, p.first_filter);
    return p;
}

// Adds to each column's bias what these taps make of padding, `times` over.
static void add_padding(uint32_t *bias, const product *p, ag_range taps, int times) {
    const uint32_t factor = (uint32_t)(times * (int)p->c->padding_value);
    const uint32_t *before = ag_totals_before(p->c->bank, taps.first) + p->first_filter;
    const uint32_t *after = ag_totals_before(p->c->bank, taps.end) + p->first_filter;
    // Both the bias and the lists of totals have room for whole vectors.
    typedef uint32_t four __attribute__((vector_size(16), aligned(4), may_alias));
    for (int64_t i = 0; i < p->args.columns; i += 4) {
        *(four *)(bias + i) += factor * (*(const four *)(after + i) - *(const four *)(before + i));
    }
}

static void copy_bias(uint32_t *bias, const product *p) {
    const int64_t columns = ag_round_up(p->args.columns, ag_max(p->c->kernels->gemm.lanes, 4));
    memcpy(bias, p->args.epilogue.bias, (size_t)columns * sizeof *bias);
}

// The part of each sum that these taps make. They are whole rows of the window, or part of one.
static ag_gemm_args with_taps(const product *p, ag_range taps) {
    const ag_filter_bank *bank = p->c->bank;
    const int64_t run_taps = bank->joins_taps ? bank->window.width : 1;
    const int64_t first_run = taps.first / run_taps;
    const int64_t skipped_terms = taps.first % run_taps * bank->channels;
    ag_gemm_args args = p->args;
    args.a += skipped_terms;
    args.a_runs += first_run;
    args.b_first += first_run * args.depth + skipped_terms / AG_ELEMENT_TERMS;
    args.runs = ag_ceil_div(taps.end - taps.first, run_taps);
    if (taps.end - taps.first < run_taps) {
        args.depth = (taps.end - taps.first) * bank->channels / AG_ELEMENT_TERMS;
    }
    return args;
}

// ---- Leaving out the padding above and below

// For pixels that have padding under all but the `real` rows of the window.
static void multiply_border(const product *p, ag_range pixels, ag_range real) {
    const int64_t width = p->across.taps;
    const ag_range taps = {real.first * width, real.end * width};
    uint32_t bias[MAX_COLUMNS];
    copy_bias(bias, p);
    add_padding(bias, p, (ag_range){0, taps.first}, 1);
    add_padding(bias, p, (ag_range){taps.end, p->down.taps * width}, 1);
    ag_gemm_args args = ag_gemm_rows(with_taps(p, taps), pixels);
    args.epilogue.bias = (const char *)bias;
    ag_multiply(&p->c->kernels->gemm, &args);
}

// Each row of outputs on a border is a product of its own. The rows between them go together.
static void multiply_by_rows(const product *p) {
    const ag_gemm_kernel *gemm = &p->c->kernels->gemm;
    const int64_t width = p->size[AG_W];
    int64_t done = 0;
    for (int64_t row = 0; row < p->size[AG_N] * p->down.count; row++) {
        const ag_range real = ag_taps_within(&p->down, row % p->down.count, p->c->in.size[AG_H]);
        if (real.end - real.first == p->down.taps || real.end == real.first) continue;
        const ag_gemm_args inner = ag_gemm_rows(p->args, (ag_range){done, row * width});
        if (inner.rows) ag_multiply(gemm, &inner);
        done = (row + 1) * width;
        multiply_border(p, (ag_range){row * width, done}, real);
    }
    const ag_gemm_args rest = ag_gemm_rows(p->args, (ag_range){done, p->args.rows});
    if (rest.rows) ag_multiply(gemm, &rest);
}

// ---- Leaving out all padding
//
// The weights that a pixel at the side needs are not adjacent. So the sums of a small image are
// held in memory, and get one row of the window at a time. Its weights then also stay in L1.

// Adjacent columns of the output, whose windows have the same columns on the image.
typedef struct band {
    int64_t first, width;
    ag_range real;  // those columns of the window
} band;

// The pixels of one image of a box, band by band, and within each band row by row.
typedef struct banded_pixels {
    band bands[MAX_BANDS];
    int64_t band_count;
    int64_t a_rows[MAX_HELD_PIXELS];
    int64_t c_rows[MAX_HELD_PIXELS];
    int64_t held_rows[MAX_HELD_PIXELS];
} banded_pixels;

// False if there are too many.
static bool find_bands(banded_pixels *pixels, const product *p) {
    band *last = NULL;
    pixels->band_count = 0;
    for (int64_t x = 0; x < p->across.count; x++) {
        const ag_range real = ag_taps_within(&p->across, x, p->c->in.size[AG_W]);
        if (!last || real.first != last->real.first || real.end != last->real.end) {
            if (pixels->band_count == MAX_BANDS) return false;
            last = &pixels->bands[pixels->band_count++];
            *last = (band){.first = x, .real = real};
        }
        last->width++;
    }
    return true;
}

static void list_by_bands(banded_pixels *pixels, const product *p) {
    int64_t count = 0;
    for (const band *each = pixels->bands; each < pixels->bands + pixels->band_count; each++) {
        for (int64_t y = 0; y < p->size[AG_H]; y++) {
            for (int64_t x = each->first; x < each->first + each->width; x++) {
                pixels->a_rows[count] = p->args.a_rows[y * p->size[AG_W] + x];
                pixels->c_rows[count] = p->args.c_rows[y * p->size[AG_W] + x];
                pixels->held_rows[count] = count * p->c->kernels->gemm.panel * AG_ELEMENT_TERMS;
                count++;
            }
        }
    }
}

// Adds these taps of one row of the window to the held sums of some pixels.
static void add_to_held(const product *p, const banded_pixels *pixels, ag_range some, ag_range taps,
                        int32_t *held) {
    // In the end, every sum gets what all taps make of padding. These meet the image instead.
    uint32_t bias[AG_MAX_PANEL] = {0};
    add_padding(bias, p, taps, -1);
    ag_gemm_args args = with_taps(p, taps);
    args.a_rows = pixels->a_rows + some.first;
    args.c_rows = pixels->held_rows + some.first;
    args.rows = some.end - some.first;
    args.c = (char *)held;
    args.epilogue = (ag_epilogue){
        .bias = (const char *)bias, .addend = args.c, .low = -INFINITY, .high = INFINITY};
    p->c->kernels->gemm.run(&args);
}

// For one panel of filters, and the image at which the product's A and C start.
static void multiply_by_window_rows(const product *p, const banded_pixels *pixels) {
    const ag_kernels *kernels = p->c->kernels;
    const int64_t count = p->size[AG_H] * p->size[AG_W];
    const int64_t width = p->across.taps;
    _Alignas(AG_CACHE_LINE) int32_t held[MAX_HELD_SUMS];
    memset(held, 0, (size_t)(count * kernels->gemm.panel) * sizeof *held);
    for (int64_t y = 0; y < p->down.taps; y++) {
        const ag_range rows = ag_windows_within(&p->down, y, p->c->in.size[AG_H]);
        for (const band *each = pixels->bands; each < pixels->bands + pixels->band_count; each++) {
            if (rows.first == rows.end || each->real.first == each->real.end) continue;
            const int64_t start = each->first * p->size[AG_H];
            const ag_range some = {start + rows.first * each->width,
                                   start + rows.end * each->width};
            const ag_range taps = {y * width + each->real.first, y * width + each->real.end};
            add_to_held(p, pixels, some, taps, held);
        }
    }
    uint32_t bias[AG_MAX_PANEL];
    copy_bias(bias, p);
    add_padding(bias, p, (ag_range){0, p->down.taps * width}, 1);
    ag_gemm_args args = p->args;
    args.c_rows = pixels->c_rows;
    args.rows = count;
    args.epilogue.bias = (const char *)bias;
    kernels->finish_sums(&args, held);
}

// The share of the windows' taps along an axis that are on the image.
static double real_share(const ag_span *span, int64_t size) {
    int64_t real = 0;
    for (int64_t tap = 0; tap < span->taps; tap++) {
        const ag_range windows = ag_windows_within(span, tap, size);
        real += windows.end - windows.first;
    }
    return (double)real / (double)(span->taps * span->count);
}

static bool pays_to_hold_sums(const product *p) {
    enum {
        MIN_ROWS = 4,       // of the image, as each column at its side is a tile of so many pixels
        RESUMING_STEPS = 5  // of the GEMM's loop, which take as long as adding to held sums
    };
    const ag_convolution *c = p->c;
    const int64_t pixels = p->size[AG_H] * p->size[AG_W];
    if (pixels > MAX_HELD_PIXELS || pixels * c->kernels->gemm.panel > MAX_HELD_SUMS ||
        p->size[AG_H] < MIN_ROWS) {
        return false;
    }
    if (c->bank->joins_taps && c->bank->channels % ag_step_terms(c->kernels)) return false;
    const double saved_steps = (double)(p->args.runs * p->args.depth) *
                               real_share(&p->down, c->in.size[AG_H]) *
                               (1 - real_share(&p->across, c->in.size[AG_W]));
    return saved_steps > (double)(RESUMING_STEPS * (p->down.taps + 1));
}

// False, with nothing done, if it would not pay.
static bool multiply_with_held_sums(const product *all) {
    banded_pixels pixels;
    if (!pays_to_hold_sums(all) || !find_bands(&pixels, all)) return false;
    list_by_bands(&pixels, all);
    const int64_t panel = all->c->kernels->gemm.panel;
    const int64_t plane = all->size[AG_H] * all->size[AG_W];
    for (int64_t first = 0; first < all->args.columns; first += panel) {
        for (int64_t pixel = 0; pixel < all->args.rows; pixel += plane) {
            product some = with_filters(*all, first, panel);
            some.args.a += all->args.a_rows[pixel] - all->args.a_rows[0];
            some.args.c += all->args.c_rows[pixel] - all->args.c_rows[0];
            multiply_by_window_rows(&some, &pixels);
        }
    }
    return true;
}

// ---- Choosing

bool ag_multiply_around_padding(const ag_convolution *c, const ag_box *box,
                                const ag_gemm_args *args) {
    if (!c->bank->integer.tap_totals) return false;
    const product all = {
        .c = c,
        .size = box->size,
        .down = ag_box_span(c, AG_H, box),
        .across = ag_box_span(c, AG_W, box),
        .first_filter = (args->epilogue.bias - c->epilogue.bias) / AG_ELEMENT_TERMS,
        .args = *args};
    if (multiply_with_held_sums(&all)) return true;
    const int64_t depth = args->runs * args->depth;
    const int64_t width = box->size[AG_W];
    if (width < AG_TILE_ROWS ||
        depth / all.down.taps * width < ag_tuned->direct.min_padding_terms) {
        return false;
    }
    // Weights that outgrow L2 serve all rows a panel at a time.
    const bool cached = depth * args->columns * AG_ELEMENT_TERMS <= ag_tuned->cache.l2_bytes;
    const int64_t at_once = cached ? MAX_COLUMNS : c->kernels->gemm.panel;
    for (int64_t first = 0; first < args->columns; first += at_once) {
        const product some = with_filters(all, first, at_once);
        multiply_by_rows(&some);
    }
    return true;
}
