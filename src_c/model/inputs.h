// Checks the tensors that a run is given, and puts them in their slots.
#pragma once

#include "model/session.h"

ag_status ag_take_inputs(ag_session *session, const ag_tensor *inputs);
// An output that is fed back must be copied. After a run, this makes room for that in each input
// that could take one, so that the next run does not allocate. Unused, the room is never touched.
ag_status ag_allow_feedback(ag_session *session);
