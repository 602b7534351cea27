import importlib
from importlib import metadata


def test_notices_carry_licence_texts_and_name_the_backbone(scripts, tmp_path):
    importlib.import_module("notices").write_notices(tmp_path / "notices.txt")
    text = (tmp_path / "notices.txt").read_text("utf-8")
    rich = next(
        part for part in text.split("=" * 100) if part.startswith(f"\nrich {metadata.version('rich')} ")
    )
    assert "Permission is hereby granted" in rich
    assert "google/siglip-base-patch16-224" in text
    assert "LGPL-3.0" in text
