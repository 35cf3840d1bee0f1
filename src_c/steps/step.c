#include "steps/step.h"

#include <stdio.h>
#include <string.h>

ag_status ag_blame(const ag_label *label, ag_status status) {
    if (status == AG_OK || !label) return status;
    char cause[AG_MESSAGE_BYTES];
    snprintf(cause, sizeof cause, "%s", ag_error_message());
    ag_set_error("node %.40s '%.120s': %s", label->origin, label->name, cause);
    // The types inside a model are not the caller's choice.
    return status == AG_INVALID_TYPE ? AG_INVALID_VALUE : status;
}

void ag_describe_step(const ag_step *step, char text[AG_KERNEL_BYTES]) {
    text[0] = '\0';
    if (step->operation->name) {
        ag_append(text, "", step->operation->name);
    } else {
        step->operation->describe(step, text);
    }
}

void ag_append(char text[AG_KERNEL_BYTES], const char *separator, const char *word) {
    const size_t length = strlen(text);
    snprintf(text + length, AG_KERNEL_BYTES - length, "%s%s", separator, word);
}

void ag_append_type(char text[AG_KERNEL_BYTES], ag_type type) {
    if (type != AG_FLOAT32) ag_append(text, " ", ag_type_name(type));
}
