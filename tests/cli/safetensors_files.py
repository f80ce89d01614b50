"""Writes the safetensors format, from its description."""

import json
import struct
from pathlib import Path


def encode(arrays, metadata=None):
    header, data = {"__metadata__": metadata} if metadata else {}, b""
    for name, array in arrays.items():
        kind = array.dtype.kind.upper()
        header[name] = {
            "dtype": "BOOL" if kind == "B" else f"{kind}{8 * array.itemsize}",
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def save(path, arrays, metadata=None):
    Path(path).write_bytes(encode(arrays, metadata))
