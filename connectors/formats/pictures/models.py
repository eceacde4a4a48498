"""RapidOCR's two networks, from the files in its wheel. Its own loader is not used, since it may download."""

import os
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]

_DETECTOR, _RECOGNISER = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"


def text_likelihoods(pixels: Pixels) -> Floats:
    """For each pixel. The sides must be multiples of 32."""
    likelihoods: Floats = _run(_DETECTOR, pixels)[0]
    return likelihoods


def letter_likelihoods(strip: Pixels) -> Floats:
    """For each 8 columns of a strip that is 48 pixels high, and each letter of the `alphabet`."""
    return _run(_RECOGNISER, strip)


@cache
def alphabet() -> list[str]:
    """The first entry stands for no letter."""
    return ["", *_session(_RECOGNISER).get_modelmeta().custom_metadata_map["character"].splitlines(), " "]


def _run(model: str, pixels: Pixels) -> Floats:
    session, blue_first = _session(model), pixels[..., ::-1].transpose(2, 0, 1)
    batch = blue_first.astype(np.float32, order="C")[None] / 127.5 - 1
    output: Floats = session.run(None, {session.get_inputs()[0].name: batch})[0][0]
    return output


@cache
def _session(model: str) -> Any:
    # Else the library reports to its maker, and keeps a device id. It looks at this when it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import cv2
    import onnxruntime

    cv2.setNumThreads(1)  # There is a worker for each core already.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every size of input.
    path = str(files("rapidocr") / "models" / model)
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
