"""The switches that remove safety mechanisms exist only in builds for testing."""

import pathlib

RELEASE = pathlib.Path(__file__).resolve().parents[2] / "build" / "release"


def test_only_a_test_build_can_be_sabotaged(binary):
    for word in b"TIDELINE_SABOTAGE", b"tl_sabotaged":
        assert word in binary.read_bytes()
        assert word not in (RELEASE / "tideline").read_bytes()
