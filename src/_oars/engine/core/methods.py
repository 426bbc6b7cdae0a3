"""Tensor's methods are derived from the ops and attached at import; methods.pyi lists them."""


class TensorMethods:
    __slots__ = ()
