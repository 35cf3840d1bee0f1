// Checks the tensors that a run is given, and puts them in their slots.
#pragma once

#include "model/session.h"

ag_status ag_take_inputs(ag_session *session, const ag_tensor *inputs);
