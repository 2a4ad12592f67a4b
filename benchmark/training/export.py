"""PyTorch to ONNX and back, with weights stored in half precision and computed in full."""

import copy
import io
import json
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from benchmark.training.networks import Compact, Detector, Explained, StudyCNN, fold
from screening import home
from screening.models.runtime import Network, check_reference, pattern

_HALF = ".half"


def export(module: nn.Module, shape: tuple[int, int], path: Path, notes: dict[str, str] | None = None) -> None:
    """Write a network for pixels of `shape` (channels, size), and check the file against PyTorch."""
    module = fold(copy.deepcopy(module).cpu()).requires_grad_(False)
    for parameter in module.parameters():
        parameter.copy_(parameter.half())
    pixels = torch.from_numpy(pattern(*shape))[None]
    if encoder := isinstance(module, Compact | StudyCNN):
        module = Explained(module).eval()
    expected = module(pixels) if encoder else (module(pixels),)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (pixels,),
            file,
            input_names=["pixels"],
            output_names=["features", "maps"] if encoder else None,
            opset_version=17,
            dynamo=False,
            do_constant_folding=False,
        )
    model = onnx.load_from_string(file.getvalue())
    _halve(model.graph, set(dict(module.named_parameters())))
    # An encoder's reference output is kept in its profiles, where it also covers the head.
    reference = {} if encoder else {"reference": json.dumps(expected[0][0].tolist())}
    helper.set_model_props(model, reference | (notes or {}))
    home.write(path, model.SerializeToString())
    for found, wanted in zip(Network(path).run(pixels[0].numpy()), expected, strict=True):
        check_reference(found, wanted[0].numpy(), path.name)


def _halve(graph: onnx.GraphProto, parameters: set[str]) -> None:
    for tensor in graph.initializer:
        if (name := tensor.name) in parameters:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), name + _HALF))
            graph.node.insert(0, helper.make_node("Cast", [name + _HALF], [name], to=onnx.TensorProto.FLOAT))


def restore(path: Path, region: str) -> Compact | StudyCNN:
    """The PyTorch twin of an exported encoder."""
    model = onnx.load(path)
    notes = {note.key: note.value for note in model.metadata_props}
    encoder: Compact | StudyCNN
    if "evidence" in notes:
        encoder = Detector(region, notes["backbone"], evidence=int(notes["evidence"]), pretrained=False)
    elif "backbone" in notes:
        encoder = Compact(region, notes["backbone"], pretrained=False)
    else:
        encoder = StudyCNN()
    fold(encoder)
    encoder.load_state_dict(
        {
            tensor.name.removeprefix("encoder.").removesuffix(_HALF): torch.tensor(numpy_helper.to_array(tensor))
            for tensor in model.graph.initializer
        }
    )
    return encoder
