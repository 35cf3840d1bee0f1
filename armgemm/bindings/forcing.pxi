# For the project's own tests and benchmarks: choosing a layer's method, and seeing into a run.

cdef extern from "armgemm_testing.h" nogil:
    const char *ag_layer_method(const ag_layer *, int)
    ag_status ag_layer_force(ag_layer *, const char *, int)
    ag_status ag_layer_chosen_method(const ag_layer *, const ag_tensor *, const char **)
    void ag_layer_vary_plane(ag_layer *)
    int ag_layer_transforms(const ag_layer *)

    ctypedef struct ag_job_watcher:
        void (*take)(void *, double, int64_t, int64_t) noexcept
        void *context

    void ag_watch_jobs(ag_job_watcher)

    ctypedef struct ag_session_counts:
        int64_t segments, plans_made, arena_bytes

    ctypedef struct ag_access:
        int64_t time, buffer, first, end

    void ag_session_allow_strips(ag_session *, bint)
    ag_session_counts ag_count_session(const ag_session *)
    void ag_list_accesses(const ag_session *, void (*)(void *, const ag_access *) noexcept, void *)


cdef ag_layer *packed_layer(Layer layer) except NULL:
    if not layer.layer:
        raise ValueError("the layer has no weights")
    return layer.layer


def layer_methods(Layer layer not None):
    """The names of the methods that can use the layer's weights."""
    names = []
    while ag_layer_method(packed_layer(layer), len(names)):
        names.append(ag_layer_method(layer.layer, len(names)))
    return names


def force_method(Layer layer not None, str method not None, int points=0):
    """Has the layer use `method` wherever it can, for Winograd with transforms of `points`."""
    check(ag_layer_force(packed_layer(layer), method.encode(), points))


def chosen_method(Layer layer not None, shape):
    """The name of the method that runs on an input of `shape`."""
    cdef ag_tensor x
    cdef const char *name = NULL
    describe_shape(&x, shape, layer.weight_type, "shape")
    check(ag_layer_chosen_method(packed_layer(layer), &x, &name))
    return name


def vary_plane(Layer layer not None):
    """Tells the layer that its input's height or width will vary."""
    ag_layer_vary_plane(packed_layer(layer))


def layer_transforms(Layer layer not None):
    """For how many Winograd tiles the layer holds transformed weights."""
    return ag_layer_transforms(packed_layer(layer))


cdef void append_job(void *jobs, double cycles, int64_t threads, int64_t tasks) noexcept with gil:
    (<list>jobs).append((cycles, threads, tasks))


def jobs_of(work):
    """The estimated cycles, the threads and the tasks of each job that `work()` starts."""
    jobs = []
    ag_watch_jobs(ag_job_watcher(append_job, <void *>jobs))
    try:
        work()
    finally:
        ag_watch_jobs(ag_job_watcher(NULL, NULL))
    return jobs


def allow_strips(Session session not None, bint allowed):
    ag_session_allow_strips(session.session, allowed)


def session_counts(Session session not None):
    """Its model's `segments`, its `plans_made` and its `arena_bytes`."""
    return ag_count_session(session.session)


cdef void append_access(void *accesses, const ag_access *access) noexcept with gil:
    (<list>accesses).append((access.time, access.buffer, access.first, access.end))


def arena_accesses(Session session not None):
    """The time, the tensor, and the first and end bytes, of each view in the plan that ran last."""
    accesses = []
    ag_list_accesses(session.session, append_access, <void *>accesses)
    return accesses
