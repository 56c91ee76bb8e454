import pickle

import pytest

from pytest_arena.domains.genesis import policy

# Version 1, spelt out: 189,324 numbers, of which the first is 1 and the last -2.
STORED = b"pytest-arena go2 policy 1\n\0\0\x80\x3f" + bytes(4 * 189_322) + b"\0\0\0\xc0"


def test_a_stored_policy_still_opens():
    numbers = policy.decode(STORED)
    assert (numbers[0], numbers[1], numbers[-1]) == (1, 0, -2)
    assert policy.encode(numbers) == STORED


@pytest.mark.parametrize(
    "content",
    [
        b"",
        STORED[:-4],
        STORED + bytes(4),
        STORED.replace(b"policy 1", b"policy 2"),
        STORED[:-4] + b"\0\0\xc0\x7f",
        STORED[:-4] + b"\0\0\x80\x7f",
        pickle.dumps([1.0]).ljust(len(STORED)),
    ],
    ids=["empty", "short", "long", "version", "nan", "infinity", "pickle"],
)
def test_anything_else_is_refused(content):
    with pytest.raises(ValueError, match=r"189,324 numbers|NaN or infinity"):
        policy.decode(content)
