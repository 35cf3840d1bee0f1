#include "primitives/control.h"

static const ag_field if_fields[] = {
    AG_INTEGER_FIELD("branches", ag_if_attributes, branches, 0, INT32_MAX, 0), {0}};

const ag_primitive ag_if_primitive = {.name = "if", AG_ATTRIBUTES(ag_if_attributes, if_fields)};

static const ag_field loop_fields[] = {
    AG_INTEGER_FIELD("body", ag_loop_attributes, body, 0, INT32_MAX, 0),
    AG_INTEGER_FIELD("carried", ag_loop_attributes, carried, 0, AG_MAX_INPUTS, 0),
    {0}};

const ag_primitive ag_loop_primitive = {.name = "loop",
                                        AG_ATTRIBUTES(ag_loop_attributes, loop_fields)};
