import pytest

from pytest_arena.domains.genesis import Go2Hop, profiles
from pytest_arena.domains.genesis.profiles import GenesisSettings


@pytest.mark.parametrize(
    ("gpu", "settings", "expected"),
    [
        (True, {}, ("full", 4096, 101, "cuda")),
        (False, {}, ("cpu", 64, 101, "cpu")),
        (True, {"profile": "cpu"}, ("cpu", 64, 101, "cpu")),
        (False, {"profile": "full"}, ("full", 4096, 101, "cpu")),
        (True, {"profile": "full", "iterations": 5}, ("custom", 4096, 5, "cuda")),
        (False, {"robots": 128}, ("custom", 128, 101, "cpu")),
    ],
)
def test_only_the_full_size_is_called_full(monkeypatch, gpu, settings, expected):
    monkeypatch.setattr(profiles, "has_gpu", lambda: gpu)
    settings = GenesisSettings(**settings)
    assert settings.resolve() == expected
    note = Go2Hop(settings).source().note
    assert note.startswith(f"Profile {expected[0]}:")
    assert ("not comparable" in note) == (expected[0] != "full")


def test_auto_is_another_size_on_a_machine_with_a_gpu(monkeypatch):
    def identity(gpu):
        monkeypatch.setattr(profiles, "has_gpu", lambda: gpu)
        return [getattr(GenesisSettings(), name) for name in Go2Hop.result_settings]

    assert identity(gpu=True) != identity(gpu=False)
