// The part of a file that describes its model to users: the names of its ports, how it takes
// frames, and its metadata.
#pragma once

#include "model/model.h"
#include "model/reader.h"

ag_status ag_read_interface(ag_reader *in, ag_model *model);
