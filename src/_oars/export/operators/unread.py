"""The attributes and inputs that no row reads: which are harmless, and which are refused."""

import re
from collections.abc import Container, Iterator
from typing import Any

from _oars.export.operators.table import IGNORED, Row, ignore
from _oars.formats.model import Operator

# Notes on where an operator came from, and on where and by which library it is to run.
ignore(
    "*",
    """op_role op_role_var op_namescope op_callstack op_device struct_name chunk_id origin_id name
    stop_gradient persistable trainable is_test inplace skip_eager_deletion_vars place place_type
    force_cpu use_cudnn use_gpudnn use_mkldnn use_onednn use_quantizer mkldnn_data_type
    onednn_data_type force_fp32_output use_addto exhaustive_search workspace_size_MB
    @ALL_KERNELS_MUST_COMPUTE_RUNTIME_SHAPE@ @ENABLE_CACHE_RUNTIME_CONTEXT@""",
)
# What quantisers note for engines that compute in int8. Paddle's own kernels read none of it.
ignore(
    "*",
    """with_quant_attr skip_quant quantization_type bit_length weight_bits activation_bits
    quantize_weight_bits support_int8 enable_int8 weight_scale Input_scale X_scale
    Scale_in Scale_in_eltwise Scale_weights Scale_out Scale_x
    Scale_y scale_x scale_y scale_out""",
)
_CALIBRATION = re.compile(r"(out|[A-Z]\w*|\w+\d)_threshold|.+(\.min|\.max|_quant_scale)")
# What oneDNN's passes fuse into an operator. The parameters of a fusion mean nothing without it.
ignore(
    "*",
    """fuse_relu=False fuse_brelu=False fuse_with_relu=False fuse_activation='' fuse_eltwise=False
    fuse_residual_connection=False fuse_relu_before_depthwise_conv=False fuse_alpha fuse_beta
    fuse_brelu_threshold fused_reshape_X=[] fused_reshape_Y=[] fused_reshape_Out=[]
    fused_transpose_X=[] fused_transpose_Y=[] fused_transpose_Out=[] x_data_format y_data_format""",
)


def _ignored(operator: Operator) -> dict[str, Any]:
    is_legacy = isinstance(operator.inputs, dict)
    return IGNORED[is_legacy, "*"] | IGNORED.get((is_legacy, operator.name.removesuffix("_")), {})


def unknown_attributes(operator: Operator, read: Container[str] = ()) -> Iterator[str]:
    ignored = _ignored(operator)
    for name, value in operator.attributes.items():
        if name in read or ignored.get(name) is ... or _CALIBRATION.fullmatch(name):
            continue
        if name not in ignored:
            yield f"the attribute {name}"
        elif ignored[name] != value:
            yield f"{name}={value!r}"


def unknown_parts(operator: Operator, row: Row) -> Iterator[str]:
    """Each attribute and input that may change the result, and that the row would not heed."""
    read = {source for each in (*row.inputs, *row.attributes) for source in each.sources}
    if isinstance(operator.inputs, dict):
        slots = [slot for slot, values in operator.inputs.items() if values and slot not in read]
    else:
        given = [n for n, value in enumerate(operator.inputs) if value is not None]
        slots = [f"input{n}" for n in given if n >= len(row.inputs)]
    yield from (f"the input {slot}" for slot in slots if _ignored(operator).get(slot) is not ...)
    yield from unknown_attributes(operator, read)
