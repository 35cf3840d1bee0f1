// Reads the tables of a model. They are not trusted: every count and index is checked.
#pragma once

#include "model/model.h"

// Fills the model's values and graphs. It must have its constants.
ag_status ag_read_tables(ag_model *model, const void *tables, int64_t bytes);
// Reads one primitive and its attributes, as the tables hold them, into a node.
ag_status ag_read_primitive(const void *encoded, int64_t bytes, ag_region *region, ag_node *node);
