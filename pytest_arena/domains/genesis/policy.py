"""The policy file: all that passes from training to scoring.

After the header come the network's numbers as little-endian float32, layer by layer: the weights,
one row per output, then the biases. The file says nothing of the architecture, which is fixed here.
"""

import math
import struct
from collections.abc import Sequence
from itertools import pairwise

HEADER = b"pytest-arena go2 policy 1\n"
#: The observations, three hidden layers with ELU, and the actions.
WIDTHS = (45, 512, 256, 128, 12)
PARAMETERS = sum((inputs + 1) * outputs for inputs, outputs in pairwise(WIDTHS))
_NUMBERS = struct.Struct(f"<{PARAMETERS}f")
FILE_SIZE = len(HEADER) + _NUMBERS.size


def encode(parameters: Sequence[float]) -> bytes:
    return HEADER + _NUMBERS.pack(*parameters)


def decode(content: bytes) -> tuple[float, ...]:
    """Raises ValueError for anything but a whole policy of finite numbers."""
    if len(content) != FILE_SIZE or not content.startswith(HEADER):
        raise ValueError(f"it is not the {PARAMETERS:,} numbers of the network")
    parameters = _NUMBERS.unpack_from(content, len(HEADER))
    if not all(map(math.isfinite, parameters)):
        raise ValueError("it holds NaN or infinity")
    return parameters
