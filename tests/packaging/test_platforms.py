import pytest


@pytest.mark.parametrize(
    ("system", "training", "words"),
    [
        (("darwin", "x86_64", (13, 6), (3, 13)), False, None),
        (("darwin", "x86_64", (15, 0), (3, 14)), False, "install Python 3.13"),
        (("darwin", "x86_64", (15, 0), (3, 12)), True, "can't train"),
        (("darwin", "arm64", (12, 7), (3, 12)), False, "macOS 13 or later"),
        (("win32", "arm64", (), (3, 13)), False, None),
        (("win32", "x86_64", (), (3, 15)), False, "install Python 3.14"),
        (("linux", "arm64", (2, 35), (3, 11)), True, None),
        (("linux", "x86_64", (), (3, 12)), False, "glibc 2.28"),
        (("linux", "riscv64", (2, 40), (3, 12)), False, "riscv64"),
    ],
)
def test_what_is_unsupported_is_named(scripts, system, training, words):
    from platforms import System, this_system, why_unsupported

    reason = why_unsupported(System(*system), training=training)
    assert words in reason if words else reason is None
    assert why_unsupported(this_system()) is None
