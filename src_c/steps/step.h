// A step is one operation on views, prepared when its plan is made and executed on each run.
#pragma once

#include "runtime/pool.h"
#include "runtime/region.h"
#include "steps/view.h"
#include "tensor/staging.h"

// What a node is called in the file that it came from.
typedef struct ag_label {
    const char *name;
    const char *origin;  // its operator there
} ag_label;

// Names the node in the message of a failure, and returns the status.
ag_status ag_blame(const ag_label *label, ag_status status);

typedef struct ag_step {
    const struct ag_operation *operation;
    const ag_label *label;
    // The results, and then the inputs. A result shares no byte with any other view of the step,
    // nor with the result of any other step.
    ag_view *views;
    int view_count;
    bool checks_range;  // its result is float16 in place of float32
    const void *options;
    void *schedule;          // which `prepare` makes
    struct ag_chain *chain;  // that starts at this step, or NULL
} ag_step;

// What a chain needs to know of a step on images.
typedef struct ag_strip_traits {
    ag_span rows;  // of its first input, under one row of the result; other inputs go row for row
    double cycles;
    int64_t weight_bytes;  // which each strip reads again
} ag_strip_traits;

// A few rows of a step, to be computed within a task.
typedef struct ag_strip {
    const ag_view *views;  // as the step's, cut to those rows
    int64_t origin;        // the row of the first input at which the first window starts
    ag_runner *runner;
    bool needs_redoing;  // the step sets this if only whole images can give the right result
} ag_strip;

typedef struct ag_operation {
    int results;
    int64_t options_bytes;
    // It may rely on the views' strides, but of their addresses only on the alignment, and on the
    // values only where they are known. May be NULL.
    ag_status (*prepare)(ag_step *step, ag_region *region);
    ag_status (*execute)(const ag_step *step);
    void (*release)(ag_step *step);  // lets go of what a successful `prepare` holds; may be NULL

    // About how many multiply-adds or elements it takes. If NULL, as many as either of its first
    // two views has.
    double (*work)(const ag_step *step);

    // For the profile: a fixed name, or if that is NULL, a function that writes one.
    const char *name;
    void (*describe)(const ag_step *step, char text[AG_KERNEL_BYTES]);

    // Both are NULL if it never runs in strips. The first says whether this step can.
    bool (*strip_traits)(const ag_step *step, ag_strip_traits *traits);
    ag_status (*execute_strip)(const ag_step *step, ag_strip *strip);
} ag_operation;

void ag_describe_step(const ag_step *step, char text[AG_KERNEL_BYTES]);
// These add to a description, as far as there is room. The type is left out if it is float32.
void ag_append(char text[AG_KERNEL_BYTES], const char *separator, const char *word);
void ag_append_type(char text[AG_KERNEL_BYTES], ag_type type);
