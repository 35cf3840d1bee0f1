#include "tensor/reduce.h"

#include "runtime/cpu.h"
#include "runtime/integers.h"

void ag_reduce(const ag_reduce_args *args) {
    if (args->taps <= AG_REDUCED_TERMS) {
        ag_f32->reduce(args);
        return;
    }
    ag_reduce_args part = *args;
    for (int64_t done = 0; done < args->taps; done += AG_REDUCED_TERMS) {
        const bool last = done + AG_REDUCED_TERMS >= args->taps;
        part.from = args->from + done * args->tap_stride;
        part.taps = ag_min(AG_REDUCED_TERMS, args->taps - done);
        part.resume = args->resume || done > 0;
        part.scale = last ? args->scale : 1;
        part.root = last && args->root;
        ag_f32->reduce(&part);
    }
}
