"""What libraries ask about `incubate.jit.inference`, which oars refuses."""


def is_inference_mode(function: object) -> bool:
    """Whether `incubate.jit.inference` has wrapped `function`, which here it never has."""
    return False
