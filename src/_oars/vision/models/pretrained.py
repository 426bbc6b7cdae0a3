"""The functions that build a model by name, and the ImageNet weights that Paddle publishes."""

from collections.abc import Callable
from typing import Any, TypeVar

from _oars.formats.checkpoints import load
from _oars.layers import Layer
from _oars.utils import download

Model = TypeVar("Model", bound=Layer)

_HAPI = "https://paddle-hapi.bj.bcebos.com/models/{}.pdparams"
_HAPI_SUMS = {
    "inception_v3": "649a4547c3243e8b59c656f41fe330b8",
    "mobilenetv1_1.0": "3033ab1975b1670bef51545feb65fc45",
    "mobilenet_v3_small_x1.0": "34fe0e7c1f8b00b2b056ad6788d0590c",
    "mobilenet_v3_large_x1.0": "118db5792b4e183b925d8e8e334db3df",
    "resnet18": "cf548f46534aa3560945be4b95cd11c4",
    "resnet34": "8d2275cf8706028345f78ac0e1d31969",
    "resnet50": "ca6f485ee1ab0492d38f323885b0ad80",
    "resnet101": "02f35f034ca3858e1e54d4036443c92d",
    "resnet152": "7ad16a2f1e7333859ff986138630fd7a",
    "resnext50_32x4d": "dc47483169be7d6f018fcbb7baf8775d",
    "resnext50_64x4d": "063d4b483e12b06388529450ad7576db",
    "resnext101_32x4d": "967b090039f9de2c8d06fe994fb9095f",
    "resnext101_64x4d": "98e04e7ca616a066699230d769d03008",
    "resnext152_32x4d": "18ff0beee21f2efc99c4b31786107121",
    "resnext152_64x4d": "77c4af00ca42c405fa7f841841959379",
    "wide_resnet50_2": "0282f804d73debdab289bd9fea3fa6dc",
    "wide_resnet101_2": "d4360a2d23657f059216f5d5a1a9ac93",
    "shufflenet_v2_x0_25": "1e509b4c140eeb096bb16e214796d03b",
    "shufflenet_v2_x0_33": "3d7b3ab0eaa5c0927ff1026d31b729bd",
    "shufflenet_v2_x0_5": "5e5cee182a7793c4e4c73949b1a71bd4",
    "shufflenet_v2_x1_0": "122d42478b9e81eb49f8a9ede327b1a4",
    "shufflenet_v2_x1_5": "faced5827380d73531d0ee027c67826d",
    "shufflenet_v2_x2_0": "cd3dddcd8305e7bcd8ad14d1c69a5784",
    "shufflenet_v2_swish": "adde0aa3b023e5b0c94a68be1c394b84",
    "vgg16": "89bbffc0f87d260be9b8cdc169c991c4",
    "vgg19": "23b18bb13d8894f60f54e642be79a0dd",
}
_CLAS = "https://paddle-imagenet-models-name.bj.bcebos.com/dygraph/{}_pretrained.pdparams"
_CLAS_SUMS = {
    "AlexNet": "7f0f9f737132e02732d75a1459d98a43",
    "DenseNet121": "db1b239ed80a905290fd8b01d3af08e4",
    "DenseNet161": "62158869cb315098bd25ddbfd308a853",
    "DenseNet169": "82cc7c635c3f19098c748850efb2d796",
    "DenseNet201": "16ca29565a7712329cf9e36e02caaf58",
    "DenseNet264": "3270ce516b85370bba88cfdd9f60bff4",
    "GoogLeNet": "80c06f038e905c53ab32c40eca6e26ae",
    "SqueezeNet1_0": "30b95af60a2178f03cf9b66cd77e1db1",
    "SqueezeNet1_1": "a11250d3a1f91d7131fd095ebbf09eee",
}
model_urls = {
    "mobilenetv2_1.0": (_HAPI.format("mobilenet_v2_x1.0"), "0340af0a901346c8d46f4529882fb63d"),
    **{name: (_HAPI.format(name), md5) for name, md5 in _HAPI_SUMS.items()},
    **{name.lower(): (_CLAS.format(name), md5) for name, md5 in _CLAS_SUMS.items()},
}


def with_weights(model: Model, pretrained: bool, key: str, caller: str) -> Model:
    """`model`, with the weights that `model_urls` lists under `key` if they are wanted."""
    if pretrained:
        if key not in model_urls:  # Paddle asserts
            raise AssertionError(f"{caller}: no weights are published for {key}")
        url, md5 = model_urls[key]
        model.set_state_dict(load(download.fetch(url, download.weights_home(), md5, caller)))
    return model


def named(
    build: Callable[..., Model], name: str, kind: type, summary: str, *entries: str
) -> Callable[..., Model]:
    """`build` as the function `name` of the module of `kind`, with its docstring."""
    build.__name__ = build.__qualname__ = name
    build.__module__ = kind.__module__
    build.__doc__ = "\n    ".join(
        [
            f"A new `{kind.__name__}`{summary}.\n\nArgs:",
            "pretrained: Whether to load Paddle's ImageNet weights, which are downloaded once.",
            *entries,
            f"**kwargs: Further arguments of `{kind.__name__}`, such as `num_classes`.",
        ]
    )
    return build


def variant(name: str, kind: type[Model], **fixed: Any) -> Callable[..., Model]:
    def build(pretrained: bool = False, **kwargs: Any) -> Model:
        return with_weights(kind(**kwargs | fixed), pretrained, name, name)

    settings = [f"`{key}={getattr(x, '__name__', repr(x))}`" for key, x in fixed.items()]
    return named(build, name, kind, f" with {', '.join(settings)}" if fixed else "")


def scaled_variant(name: str, kind: Any, prefix: str) -> Callable[..., Layer]:
    def build(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> Layer:
        return with_weights(kind(scale, **kwargs), pretrained, f"{prefix}{float(scale)}", name)

    scale = "scale: Multiplies the numbers of channels. There are weights only for 1."
    return named(build, name, kind, "", scale)
