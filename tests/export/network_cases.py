"""Single operators of networks, detectors and quantised models, as Paddle's files spell them.

tools/operator_fixtures.py has real Paddle write and run each. Python 3.7 must be able to read this.
"""

import collections
import itertools

import numpy as np

Case = collections.namedtuple("Case", "operator inputs attributes results paddle")
Ragged = collections.namedtuple("Ragged", "array offsets")  # a tensor with a LoD
CASES = {}
_random = np.random.RandomState(0)


def case(operator, inputs, results="Out", paddle=2, **attributes):
    """A result is a slot, then perhaps `*count`; with `-` in front, it is not compared.

    `paddle` is 1 for what only Paddle 1.8 has.
    """
    inputs = inputs if isinstance(inputs, dict) else {"X": inputs}
    number = sum(each.operator == operator for each in CASES.values())
    CASES[f"{operator}-{number}"] = Case(operator, inputs, attributes, results.split(), paddle)


def real(*shape, low=-2, high=2):
    return _random.uniform(low, high, shape).astype("float32")


def positive(*shape):
    return real(*shape, low=0.1, high=0.9)


def whole(high, *shape, dtype="int64"):
    return _random.randint(0, high, shape).astype(dtype)


def floats(*values):
    return np.array(values, "float32")


def ints(*values):
    return np.array(values, "int32")


def boxes(*shape, size=16):
    corner = real(*shape, 2, low=0, high=size * 0.6)
    return np.concatenate([corner, corner + real(*shape, 2, low=1, high=size * 0.5)], -1)


def _activations():
    x = real(2, 4, low=-8, high=8)
    plain = """relu relu6 silu softsign logsigmoid tanh_shrink mish gelu elu celu selu leaky_relu
        hard_sigmoid brelu hard_shrink softshrink softplus thresholded_relu softmax log_softmax
        swish hard_swish soft_relu"""
    for name in plain.split():
        case(name, x)
    case("relu6", x, paddle=1, threshold=3.0)
    case("swish", x, paddle=1, beta=0.5)
    case("hard_swish", x, paddle=1, threshold=4.0, scale=5.0, offset=2.0)
    case("mish", x, threshold=1.0)
    case("soft_relu", x, threshold=2.0)
    case("softplus", x, beta=2.0, threshold=3.0)
    case("softmax", real(2, 3, 2), axis=1)
    case("rrelu", x, "Out -Noise", is_test=True)
    case("maxout", real(1, 2, 2, 4), groups=2, axis=3)
    for mode, layout, alpha in [
        ("all", "NCHW", real(1)),
        ("channel", "NCHW", real(1, 2, 1, 1)),
        ("channel", "NHWC", real(3)),
        ("element", "NCHW", real(1, 2, 2, 3)),
    ]:
        case("prelu", {"X": real(2, 2, 2, 3), "Alpha": alpha}, mode=mode, data_format=layout)
    for kind in ("downgrade_in_infer", "upscale_in_train"):
        case("dropout", x, "Out -Mask", is_test=True, dropout_prob=0.3, dropout_implementation=kind)


def _norms():
    x, scale, bias = real(2, 4, 2, 4), real(4), real(4)
    affine = {"X": x, "Scale": scale, "Bias": bias}
    moments = dict(affine, Mean=real(4), Variance=positive(4))
    results = "Y -MeanOut=Mean -VarianceOut=Variance -SavedMean -SavedVariance"
    for layout in ("NCHW", "NHWC"):
        case("batch_norm", moments, results, is_test=True, data_layout=layout)
        case("group_norm", affine, "Y -Mean -Variance", groups=2, data_layout=layout)
        case("affine_channel", affine, data_layout=layout)
        case("lrn", x, "Out -MidOut", n=3, alpha=0.1, data_format=layout)
    case("batch_norm", moments, results + " -ReserveSpace", is_test=True, trainable_statistics=True)
    case("batch_norm", dict(moments, X=real(3, 4)), results, is_test=True)
    case("affine_channel", dict(affine, X=real(3, 4)), data_layout="NCHW")
    case("lrn", x, "Out -MidOut")
    case("layer_norm", {"X": x, "Scale": real(8)}, "Y -Mean -Variance", begin_norm_axis=2)
    case("instance_norm", affine, "Y -SavedMean -SavedVariance")
    case("norm", x, "Out -Norm", axis=1, epsilon=0.1)
    case("spectral_norm", {"Weight": real(2, 3, 2), "U": real(3), "V": real(4)}, dim=1)
    sums = {"BatchSize": positive(4), "BatchSum": real(4), "BatchSquareSum": positive(4)}
    shown = real(2, 4) * floats(0, 1, 1, 1)
    case("data_norm", dict(sums, X=shown), "Y -Means -Scales")
    case("data_norm", dict(sums, X=shown), "Y -Means -Scales", slot_dim=2)


def _windows():
    x, last = real(1, 2, 6, 5), real(1, 6, 5, 2)
    for options in [
        {},
        {"paddings": [1, 0, 2, 1], "strides": [2, 1]},
        {"padding_algorithm": "SAME", "dilations": [2, 2], "strides": [2, 2]},
        {"padding_algorithm": "VALID", "paddings": [1, 1], "dilations": [2, 1]},
    ]:
        case("conv2d", {"Input": x, "Filter": real(2, 2, 3, 2)}, "Output", **options)
        case("conv2d_transpose", {"Input": x, "Filter": real(2, 1, 3, 2)}, "Output", **options)
    depthwise = {"Input": last, "Filter": real(4, 1, 3, 3)}
    case("depthwise_conv2d", depthwise, "Output", groups=2, data_format="NHWC")
    case("conv3d", {"Input": real(1, 2, 3, 3, 3), "Filter": real(2, 2, 2, 2, 2)}, "Output")
    volumes = {"Input": real(1, 2, 2, 2, 2), "Filter": real(2, 1, 2, 2, 2)}
    case("conv3d_transpose", volumes, "Output")
    grouped = {"Input": real(1, 2, 2, 2), "Filter": real(2, 1, 3, 3)}
    for more in ({"output_size": [6, 5]}, {"output_padding": [1, 0]}):
        case("conv2d_transpose", grouped, "Output", strides=[2, 2], groups=2, **more)
    for kind, options in itertools.product(
        ("max", "avg"),
        [
            {"strides": [2, 2], "paddings": [1, 1], "ceil_mode": True},
            {"strides": [2, 2], "paddings": [1, 1], "ceil_mode": True, "exclusive": False},
            {"strides": [2, 2], "padding_algorithm": "SAME", "exclusive": False},
            {"strides": [2, 2], "padding_algorithm": "VALID", "ceil_mode": True},
            {"paddings": [1, 0, 2, 1]},
            {"global_pooling": True, "paddings": [1, 1]},
            {"data_format": "NHWC", "strides": [2, 2], "paddings": [1, 1]},
        ],
    ):
        case("pool2d", x, ksize=[3, 3], pooling_type=kind, **options)
    case("pool2d", x, ksize=[4, 3], pooling_type="avg", adaptive=True, exclusive=False)
    case("pool3d", real(1, 1, 3, 4, 3), ksize=[2, 2, 2], pooling_type="avg")
    case("max_pool2d_with_index", x, "Out Mask", ksize=[2, 2], strides=[2, 2], paddings=[1, 0])
    peaks = {"X": real(1, 1, 1, 2), "Indices": ints(1, 6).reshape(1, 1, 1, 2)}
    pooling = {"ksize": [2, 2], "strides": [2, 2], "unpooling_type": "max"}
    case("unpool", peaks, output_size=[2, 5], **pooling)
    window = {"kernel_sizes": [2, 2], "strides": [2, 1], "paddings": [1, 0, 1, 0]}
    case("unfold", x, "Y", dilations=[1, 1], **window)
    case("fold", real(1, 4, 4), "Y", output_sizes=[2, 3], dilations=[1, 1], **window)


def _resizing():
    x = real(1, 1, 5, 10)
    for mode, suffix in itertools.product(("nearest", "bilinear", "bicubic"), ("", "_v2")):
        name = f"{mode}_interp{suffix}"
        for corners, align_mode in [(True, 1), (False, 0), (False, 1)]:
            options = {"interp_method": mode, "align_corners": corners, "align_mode": align_mode}
            case(name, x, out_h=7, out_w=4, **options)
            case(name, x, scale=[1.5, 0.7] if suffix else 0.7, **options)
        case(name, {"X": x, "OutSize": ints(1, 6)}, out_h=2, out_w=2, **options)
        case(name, {"X": x, "SizeTensor": [ints(3), ints(4)], "OutSize": ints(2, 2)}, **options)
        case(name, {"X": x, "OutSize": ints(7, 8), "Scale": floats(1.5)}, **options)
        case(name, {"X": x, "Scale": floats(1.3)}, **options)
        case(name, real(1, 2, 3, 2), out_h=3, out_w=5, data_layout="NHWC", **options)
    for suffix, count in itertools.product(("", "_v2"), (1, 4)):
        options = {"align_corners": False, "align_mode": 0, "out_w": count}
        case(f"linear_interp{suffix}", real(1, 2, 5), interp_method="linear", **options)
        options.update(interp_method="trilinear", out_d=3, out_h=2)
        case(f"trilinear_interp{suffix}", real(1, 1, 2, 3, 3), **options)
    grid = {"X": x, "Grid": real(1, 2, 3, 2)}
    case("grid_sampler", grid, "Output")
    case("grid_sampler", grid, "Output", padding_mode="reflection", align_corners=False)
    case("affine_grid", {"Theta": real(1, 2, 3)}, "Output", output_shape=[1, 1, 2, 3])
    case("affine_grid", {"Theta": real(1, 2, 3), "OutputShape": ints(1, 1, 3, 2)}, "Output")


def _layers():
    x = real(2, 4, 2, 2)
    case("pixel_shuffle", x, upscale_factor=2)
    case("pixel_unshuffle", x, downscale_factor=2)
    case("channel_shuffle", x, groups=2)
    case("shuffle_channel", real(1, 6, 1, 2), group=2)
    case("space_to_depth", real(1, 8, 2, 4), paddle=1, blocksize=2)
    case("temporal_shift", x, seg_num=2)
    case("add_position_encoding", real(1, 3, 6), alpha=0.5, beta=2.0)
    case("add_position_encoding", real(1, 3, 2))
    for use in (True, False):
        case("cvm", {"X": positive(2, 4), "CVM": positive(2, 2)}, "Y", use_cvm=use)
    case("lookup_table", {"Ids": whole(3, 2, 3, 1), "W": real(3, 2)}, padding_idx=1)
    case("lookup_table_v2", {"Ids": whole(3, 2, 1), "W": real(3, 2)})
    pair = {"X": real(2, 3), "Y": real(2, 2), "Weight": real(4, 3, 2), "Bias": real(1, 4)}
    case("bilinear_tensor_product", pair)
    case("gather_tree", {"Ids": whole(9, 3, 2, 2), "Parents": whole(2, 3, 2, 2)})
    chain = {"Input": real(4, 6, 5), "Transition": real(5, 5), "Length": np.array([5, 1, 3, 0])}
    for has_ends in (True, False):
        case("viterbi_decode", chain, "Scores Path", include_bos_eos_tag=has_ends)
    linear = {"Input": real(2, 3, 2), "W": real(6, 4), "Bias": real(4)}
    case("fc", linear, activation_type="relu")
    case("fc", dict(linear, W=real(2, 4)), in_num_col_dims=2)
    case("fc", dict(linear, W=real(10, 8)), padding_weights=True)
    stack = {"X": real(2, 3), "W": [real(3, 4), real(4, 2)], "Bias": [real(1, 4), real(1, 2)]}
    case("fusion_repeated_fc_relu", stack, "-ReluOut*1 Out")
    results = "-SquaredX -SquaredY -SquaredXY Out"
    case("fusion_squared_mat_sub", {"X": real(2, 3), "Y": real(3, 2)}, results, scalar=0.5)
    case("fused_softmax_mask", {"X": real(1, 2, 2, 3), "Mask": real(1, 1, 2, 3)})
    image = {"Input": real(1, 2, 3, 3), "Filter": real(2, 2, 2, 2), "Bias": real(2)}
    for name, alpha, beta in [
        *[(each, 0.0, 0.0) for each in ("", "relu", "gelu_erf", "gelu_tanh", "sigmoid", "tanh")],
        ("hard_sigmoid", 0.2, 0.5),
        ("hard_swish", 1 / 6, 0.5),
        ("leaky_relu", 0.1, 0.0),
        ("relu6", 0.0, 6.0),
        ("swish", 1.0, 0.0),
        ("clip", -1.0, 1.0),
    ]:
        case(
            "fused_conv2d", image, "Output", fuse_activation=name, fuse_alpha=alpha, fuse_beta=beta
        )


def _losses():
    x, y, label, chances = real(3, 4), real(3, 4), whole(4, 3, 1), positive(3, 4)
    ignored = int(label[0, 0])
    hard = {"Logits": x, "Label": label}
    case("softmax_with_cross_entropy", hard, "Softmax Loss", ignore_index=ignored)
    case("softmax_with_cross_entropy", dict(hard, Label=chances), "Softmax Loss", soft_label=True)
    case("cross_entropy", {"X": chances, "Label": label}, "Y", ignore_index=ignored)
    case("cross_entropy", {"X": chances, "Label": positive(3, 4)}, "Y", soft_label=True)
    case("cross_entropy2", {"X": chances, "Label": label}, "Y -XShape -MatchX")
    binary = {"X": x, "Label": whole(3, 3, 4, dtype="float32")}
    case("sigmoid_cross_entropy_with_logits", binary, ignore_index=2, normalize=True)
    case("bce_loss", {"X": chances, "Label": positive(3, 4)})
    case("kldiv_loss", {"X": x, "Target": chances}, "Loss", reduction="batchmean")
    case("nll_loss", {"X": x, "Label": label[:, 0], "Weight": positive(4)}, "Out -Total_weight")
    case("huber_loss", {"X": x, "Y": y}, "Out -Residual", delta=1.5)
    a, b, bit = real(3, 1), real(3, 1), whole(2, 3, 1, dtype="float32")
    case("log_loss", {"Predicted": positive(3, 1), "Labels": bit}, "Loss", epsilon=0.01)
    case("hinge_loss", {"Logits": a, "Labels": bit}, "Loss")
    case("rank_loss", {"Label": bit, "Left": a, "Right": b})
    ranked = {"X1": a, "X2": b, "Label": bit * 2 - 1}
    case("margin_rank_loss", ranked, "Out -Activated", paddle=1, margin=0.5)
    weighted = {"X": x, "Y": y, "InsideWeight": chances, "OutsideWeight": positive(3, 4)}
    case("smooth_l1_loss", weighted, "Out -Diff", paddle=1, sigma=1.5)
    case("cos_sim", {"X": x, "Y": y[:1]}, "Out -XNorm -YNorm", paddle=1)
    case("label_smooth", chances, epsilon=0.2)
    best = {"Out": x[:, :2], "Indices": whole(4, 3, 2), "Label": label}
    case("accuracy", best, "Accuracy Correct Total")


def _quantization():
    ties = np.arange(-12, 12, dtype="float32").reshape(2, 3, 4) * 0.75
    ties[0, 0, 0] = -7  # the largest of its row and column would otherwise hide the ties
    for x, kind, bits in [(ties, 0, 4), (ties, 1, 4), (real(2, 3, 4), 1, 8)]:
        options = {"bit_length": bits, "round_type": kind}
        for name in ("fake_quantize_abs_max", "fake_quantize_dequantize_abs_max"):
            case(name, x, "Out OutScale", **options)
        for name, axis in itertools.product(("quantize", "quantize_dequantize"), (0, 1)):
            case(f"fake_channel_wise_{name}_abs_max", x, "Out OutScale", quant_axis=axis, **options)
        scale = floats(7 if bits == 4 else 1.5)
        for name in ("moving_average", "range", "dequantize_moving_average"):
            given = {"X": x, "InScale": scale}
            case(f"fake_quantize_{name}_abs_max", given, "Out -OutScale", is_test=True, **options)
        for axis, scales in [(-1, scale), (1, floats(7, 0, 1))]:
            given = {"X": x, "Scale": scales, "ZeroPoint": ints(*scales * 0)}
            case("quantize_linear", given, "Y", quant_axis=axis, **options)
            case("dequantize_linear", given, "Y", quant_axis=axis, **options)
    case("quantize_linear", given, "Y", only_observer=True)
    steps = (whole(255, 2, 3, 4) - 127).astype("int8")
    case("dequantize_linear", dict(given, X=steps), "Y", quant_axis=1)
    case("dequantize_abs_max", {"X": steps, "Scale": scale}, max_range=127.0)
    case("dequantize_log", {"X": steps, "Dict": real(128)})
    case("fake_dequantize_max_abs", {"X": x, "Scale": scale}, max_range=100.0)
    case("moving_average_abs_max_scale", x, "Out -OutScale", is_test=True)
    name = "fake_channel_wise_dequantize_max_abs"
    case(name, {"X": x, "Scales": [positive(2)]})
    case(name, {"X": x, "Scales": [positive(3)]}, quant_axis=1, quant_bits=[4])
    case(name, {"X": x, "Scales": [positive(3), scale]}, quant_bits=[8, 4])
    case(name, {"X": x, "Scales": [positive(4), scale]}, quant_bits=[8, 8], x_num_col_dims=2)


def _priors():
    maps = {"Input": real(1, 1, 2, 3), "Image": real(1, 3, 20, 33)}
    units = {"variances": [0.1, 0.1, 0.2, 0.2]}
    sizes = dict(units, min_sizes=[4.0], max_sizes=[9.0], aspect_ratios=[2.0])
    case("prior_box", maps, "Boxes Variances", **sizes)
    case("prior_box", maps, "Boxes Variances", min_max_aspect_ratios_order=True, **sizes)
    dense = dict(units, densities=[2, 1], fixed_sizes=[6.0, 30.0], fixed_ratios=[1.0, 2.0])
    case("density_prior_box", maps, "Boxes Variances", **dense)
    dense.update(step_w=8.0, step_h=7.0, clip=False, flatten_to_2d=True)
    case("density_prior_box", maps, "Boxes Variances", **dense)
    anchors = dict(units, anchor_sizes=[32.0], aspect_ratios=[0.5, 2.0])
    case("anchor_generator", {"Input": maps["Input"]}, "Anchors Variances", **anchors)
    coded = {"PriorBox": boxes(3), "TargetBox": real(3, 2, 4)}
    decode = {"code_type": "decode_center_size", "box_normalized": False, "axis": 1}
    case("box_coder", coded, "OutputBox", variance=units["variances"], **decode)
    case("box_coder", dict(coded, TargetBox=boxes(2), PriorBoxVar=positive(3, 4)), "OutputBox")
    head = {"X": real(2, 14, 2, 2), "ImgSize": ints(60, 40, 50, 70).reshape(2, 2)}
    yolo = {"anchors": [10, 13, 16, 30], "class_num": 2, "conf_thresh": 0.3}
    case("yolo_box", head, "Boxes Scores", **yolo)
    case("yolo_box", head, "Boxes Scores", clip_bbox=False, scale_x_y=1.05, **yolo)
    for normalized in (True, False):
        case("iou_similarity", {"X": boxes(3), "Y": boxes(4)}, box_normalized=normalized)
    case("polygon_box_transform", {"Input": real(2, 4, 2, 3)}, "Output")
    cascade = {"PriorBox": boxes(3), "PriorBoxVar": positive(4), "TargetBox": real(3, 12)}
    results = "DecodeBox OutputAssignBox"
    case("box_decoder_and_assign", dict(cascade, BoxScore=positive(3, 3)), results, box_clip=0.5)


def _suppression():
    batch = {"BBoxes": boxes(2, 8), "Scores": positive(2, 3, 8)}
    by_roi = {"BBoxes": Ragged(boxes(7, 3), [0, 3, 7]), "Scores": Ragged(positive(7, 3), [0, 3, 7])}
    for threshold in (0.3, 0.95):  # the second leaves nothing
        limits = {"score_threshold": threshold, "nms_top_k": 6, "keep_top_k": 5}
        case("multiclass_nms", batch, **limits)
        case("multiclass_nms", by_roi, normalized=False, **limits)
        case("multiclass_nms2", batch, "Out Index", background_label=-1, **limits)
        case("multiclass_nms3", batch, "Out Index NmsRoisNum", nms_eta=0.8, **limits)
        case("matrix_nms", batch, "Out Index RoisNum", post_threshold=0.2, **limits)
    limits["score_threshold"] = 0.3
    case("multiclass_nms3", by_roi, "Out Index NmsRoisNum", **limits)
    case("matrix_nms", batch, "Out Index RoisNum", use_gaussian=True, **limits)
    case("nms", {"Boxes": boxes(8)}, "KeepBoxesIdxs", iou_threshold=0.2)
    info = floats(16, 14, 2, 12, 15, 0.8).reshape(2, 3)
    case("box_clip", {"Input": by_roi["BBoxes"], "ImInfo": info}, "Output")
    levels = {
        "BBoxes": [real(2, 5, 4) / 4, real(2, 3, 4) / 4],
        "Scores": [positive(2, 5, 2), positive(2, 3, 2)],
        "Anchors": [boxes(5), boxes(3)],
        "ImInfo": info,
    }
    case("retinanet_detection_output", levels, nms_threshold=0.4, nms_eta=1.0, **limits)
    rpn = {"Scores": positive(2, 2, 2, 3), "BboxDeltas": real(2, 8, 2, 3) / 2}
    rpn.update(Anchors=boxes(2, 3, 2), Variances=positive(2, 3, 2, 4))
    limits = {
        "pre_nms_topN": 10,
        "post_nms_topN": 6,
        "nms_thresh": 0.5,
        "min_size": 3.0,
        "eta": 1.0,
    }
    results = "RpnRois RpnRoiProbs"
    case("generate_proposals", dict(rpn, ImInfo=info), results + " RpnRoisNum", **limits)
    case("generate_proposals", dict(rpn, ImInfo=info), results, **limits)
    case("generate_proposals_v2", dict(rpn, ImShape=info[:, :2]), results, **limits)


def _regions():
    x, rois, counts = real(2, 8, 5, 6), boxes(5), ints(2, 3)
    ragged, bins = Ragged(rois, [0, 2, 5]), {"pooled_height": 2, "pooled_width": 2}
    for given in ({"X": x, "ROIs": ragged}, {"X": x, "ROIs": rois, "RoisNum": counts}):
        case("roi_align", given, spatial_scale=0.25, **bins)
        case("roi_pool", given, "Out -Argmax", spatial_scale=0.25, **bins)
        case("psroi_pool", given, output_channels=2, spatial_scale=0.25, **bins)
    levels = {"min_level": 2, "max_level": 4, "refer_level": 3, "refer_scale": 5}
    results = "MultiFpnRois*3 RestoreIndex"
    case("distribute_fpn_proposals", {"FpnRois": ragged}, results, **levels)
    counted = {"FpnRois": rois, "RoisNum": counts}
    case("distribute_fpn_proposals", counted, results + " MultiLevelRoIsNum*3", **levels)
    scores, more = [positive(5, 1), positive(3, 1)], Ragged(boxes(3), [0, 2, 3])
    given = {"MultiLevelRois": [ragged, more]}
    given["MultiLevelScores"] = [Ragged(scores[0], [0, 2, 5]), Ragged(scores[1], [0, 2, 3])]
    case("collect_fpn_proposals", given, "FpnRois", post_nms_topN=6)
    given = {"MultiLevelRois": [rois, more.array], "MultiLevelScores": scores}
    given["MultiLevelRoIsNum"] = [counts, ints(2, 1)]
    case("collect_fpn_proposals", given, "FpnRois RoisNum", post_nms_topN=6)
    bent = {"Input": real(1, 2, 4, 4), "Offset": real(1, 8, 3, 3), "Filter": real(2, 2, 2, 2)}
    case("deformable_conv_v1", bent, "Output", im2col_step=1)
    case("deformable_conv", dict(bent, Mask=positive(1, 4, 3, 3)), "Output", im2col_step=1)


for _add in (_activations, _norms, _windows, _resizing, _layers, _losses, _quantization):
    _add()
for _add in (_priors, _suppression, _regions):
    _add()


def feeds(inputs):
    """By the name that each has in the program: its slot, its array, and its LoD or None."""
    return {
        f"{slot}{n}": (slot, *(each if isinstance(each, Ragged) else (each, None)))
        for slot, given in inputs.items()
        for n, each in enumerate(given if isinstance(given, list) else [given])
    }
