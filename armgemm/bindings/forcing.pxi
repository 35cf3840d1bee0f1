# For the project's own tests and benchmarks: choosing a layer's method.

cdef extern from "armgemm_testing.h" nogil:
    const char *ag_layer_method(const ag_layer *, int)
    ag_status ag_layer_force(ag_layer *, const char *, int)
    ag_status ag_layer_chosen_method(const ag_layer *, const ag_tensor *, const char **)
    void ag_layer_vary_plane(ag_layer *)
    int ag_layer_transforms(const ag_layer *)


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
    """Has the layer use `method` wherever it can. Winograd then has transforms of so many `points`."""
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
