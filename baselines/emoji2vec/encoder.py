"""The frozen phrase encoder: a sentence-transformers model in ONNX form, which needs no PyTorch."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize

from baselines.common.arrays import FloatArray
from baselines.common.optional_packages import require_optional_packages
from scoring.errors import UserError

type Encoder = Callable[[Sequence[str]], FloatArray]
"""Maps each phrase to a unit vector."""

BATCH_SIZE = 64


def load_encoder(model: str) -> Encoder:
    """`model` is a name on Hugging Face or a directory, with `tokenizer.json` and `onnx/model.onnx` in it."""
    with require_optional_packages():
        from onnxruntime import InferenceSession, SessionOptions
        from tokenizers import Padding, Tokenizer

    tokenizer = Tokenizer.from_file(_get_model_path(model, "tokenizer.json")).compile()
    options = SessionOptions()
    options.intra_op_num_threads = 1
    session = InferenceSession(_get_model_path(model, "onnx/model.onnx"), options)

    def encode_phrases(phrases: Sequence[str]) -> FloatArray:
        # Batching phrases of similar length minimizes padding.
        order = np.argsort([len(phrase) for phrase in phrases])
        sums = []
        for start in range(0, len(order), BATCH_SIZE):
            encodings = tokenizer.encode_batch(
                [phrases[row] for row in order[start : start + BATCH_SIZE].tolist()], padding=Padding()
            )
            ids, mask = (
                np.array([encoding.ids for encoding in encodings]),
                np.array([encoding.attention_mask for encoding in encodings]),
            )
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            states = session.run(None, {node.name: inputs[node.name] for node in session.get_inputs()})[0]
            sums.append(np.einsum("ptd,pt->pd", states, mask))
        return np.asarray(normalize(np.vstack(sums))[order.argsort()])

    return encode_phrases


def _get_model_path(model: str, name: str) -> str:
    if Path(model).is_dir():
        if not Path(model, name).is_file():
            raise UserError(f"The encoder's directory {model} has no {name}.")
        return str(Path(model, name))
    with require_optional_packages():
        from huggingface_hub import hf_hub_download
    try:
        return hf_hub_download(model, name)
    except Exception as error:  # The client raises many unrelated types: for a bad name, a missing file, no network.
        raise UserError(f"Could not download {name} of the encoder '{model}': {error}") from error
