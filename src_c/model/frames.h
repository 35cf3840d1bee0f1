// Inputs that take a camera's frames, which are preprocessed before the graph runs.
#pragma once

#include "model/reader.h"
#include "model/session.h"

// Reads whether an input takes frames, and if so how.
ag_status ag_read_frames(ag_reader *in, ag_model *model, int64_t input);
// Preprocesses a frame, or a batch of them, into the slot of an input.
ag_status ag_take_frame(ag_session *session, const ag_port *port, const ag_tensor *frame,
                        ag_slot *slot);
