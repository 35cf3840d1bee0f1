# What all parameter structs share.


def _rebuild(kind, arguments, keywords):
    return kind(*arguments, **keywords)


class _SignatureOf:
    """For a class whose docstring cannot start with its signature, as a default is no literal."""

    def __init__(self, function):
        self.function = function

    def __get__(self, instance, kind=None):
        import inspect  # which is slow, so not until help() is called

        return inspect.signature(self.function)


cdef class Parameters:
    """An immutable value. Subclasses hold a C struct, and give its fields as keywords."""

    cdef dict fields

    def __getattr__(self, name):
        if self.fields is not None and name in self.fields:
            return self.fields[name]
        raise AttributeError(f"{type(self).__name__} has no field {name!r}")

    def __dir__(self):
        return [*dir(type(self)), *self.fields]

    def __setattr__(self, name, value):
        raise AttributeError(f"{type(self).__name__} is immutable: use .replace({name}=...)")

    def __repr__(self):
        fields = ", ".join([f"{name}={value!r}" for name, value in self.fields.items()])
        return f"{type(self).__name__}({fields})"

    def __eq__(self, other):
        # By their text, so that a field that is NaN equals itself.
        return repr(self) == repr(other) if type(other) is type(self) else NotImplemented

    def __hash__(self):
        return hash(repr(self))

    def __reduce__(self):
        return _rebuild, (type(self), (), self.fields)

    def replace(self, **changes):
        """Returns a copy with the given fields changed."""
        return type(self)(**(self.fields | changes))
