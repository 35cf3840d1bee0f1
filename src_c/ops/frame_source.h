// The formats of frames: their shapes, and where the kernels find the bytes of a row.
#pragma once

#include "kernels/frame_table.h"
#include "tensor/image.h"

typedef struct ag_format_info {
    const char *name;    // NULL for a value that is no ag_frame_format
    const char *shapes;  // for messages
    int64_t channels;    // the size of its last axis, or 0 if chroma lies in rows below the picture
    ag_pixel_packing packing;
    bool is_yuv, blue_first;
} ag_format_info;

ag_format_info ag_format_info_of(ag_frame_format format);

// The rank of a batch of frames. Any other is that of one frame.
static inline int64_t ag_batch_rank(ag_frame_format format) {
    return ag_format_info_of(format).channels ? 4 : 3;
}

// Checks the shape of a frame of a known format, and gives the size of its picture with any
// padding.
ag_status ag_measure_frame(const ag_tensor *frame, ag_frame_format format, ag_size2d *picture);

// A batch of frames, made ready for reading. It holds no address.
typedef struct ag_frame_source {
    ag_image bytes;
    int64_t start;  // from the tensor's data to that of `bytes`
    int64_t end;    // from the data of `bytes` to just past their highest one
    ag_size2d picture;
    ag_pixel_packing packing;
    bool blue_first;
    int64_t pixel_bytes;   // in the first row, as `packing` says
    bool is_packed;        // as `packing` says; if not, each row is copied so that it is
    int64_t staged_bytes;  // the room for the copy of one row
} ag_frame_source;

// Takes a frame that passed ag_measure_frame. Of YUV that is wanted as gray, only Y is read.
ag_frame_source ag_frame_source_of(const ag_tensor *frame, const ag_frame_options *options);

// Row `y` of picture `n`, without any rows of chroma. `staging` has room for one row.
const char *ag_find_frame_row(const ag_frame_source *source, const char *data, int64_t n, int64_t y,
                              char *staging);
// Sets ag_line_args.rows for row `y` of picture `n`. `staging` has room for three rows.
void ag_find_frame_rows(const ag_frame_source *source, const char *data, int64_t n, int64_t y,
                        char *staging, const char *rows[3]);

ag_yuv_factors ag_yuv_factors_of(ag_yuv yuv);
