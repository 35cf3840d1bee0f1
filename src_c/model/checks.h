// Checks that the graphs of a model are well formed, whoever wrote its tables.
#pragma once

#include "model/model.h"

// Each value is made once, before its graph reads it, and with the type and rank that are declared.
// `entries` is for the check's own use.
ag_status ag_check_graphs(ag_model *model, ag_store *entries);

// Lists a node's inputs as they are declared, in `entries`.
ag_status ag_declared_inputs(const ag_model *model, const ag_node *node, ag_store *entries,
                             const ag_view *const **inputs);
// Checks that a result has the type and the rank of its declaration.
ag_status ag_check_declared(const ag_view *made, const ag_view *declared);
