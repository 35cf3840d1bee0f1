#include "model/interface.h"

#include "model/frames.h"

static ag_status read_port(ag_reader *in, ag_port *port) {
    const char **names;
    int32_t count;
    AG_TRY(ag_read_string(in, &port->name, NULL));
    AG_TRY(ag_read_int32(in, "the number of a port's sizes", port->rank, port->rank, &count));
    AG_TAKE(names, in->region, count);
    for (int axis = 0; axis < count; axis++) AG_TRY(ag_read_string(in, &names[axis], NULL));
    port->size_names = names;
    return AG_OK;
}

static ag_status read_ports(ag_reader *in, ag_port *ports, int64_t expected) {
    int32_t count;
    AG_TRY(ag_read_int32(in, "the number of ports", expected, expected, &count));
    for (int i = 0; i < count; i++) AG_TRY(read_port(in, &ports[i]));
    return AG_OK;
}

static ag_status read_metadata(ag_reader *in, ag_model_info *info) {
    enum { MIN_ENTRY_BYTES = 8 };
    ag_metadata *entries;
    int32_t count;
    AG_TRY(ag_read_count(in, MIN_ENTRY_BYTES, &count));
    AG_TAKE(entries, in->region, count);
    for (int i = 0; i < count; i++) {
        AG_TRY(ag_read_string(in, &entries[i].key, NULL));
        AG_TRY(ag_read_string(in, &entries[i].value, &entries[i].value_bytes));
    }
    info->metadata = entries;
    info->metadata_count = count;
    return AG_OK;
}

ag_status ag_read_interface(ag_reader *in, ag_model *model) {
    ag_model_info *info = &model->info;
    in->region = &model->region;
    AG_TRY(read_ports(in, model->ports, info->input_count));
    AG_TRY(read_ports(in, model->ports + info->input_count, info->output_count));
    for (int64_t i = 0; i < info->input_count; i++) AG_TRY(ag_read_frames(in, model, i));
    return read_metadata(in, info);
}
