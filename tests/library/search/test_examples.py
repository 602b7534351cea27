import numpy as np

from fashion_browser.demo.outfits import choose_outfit, draw_outfit
from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.library import Library
from fashion_browser.library.query import Query


def test_small_shoes_are_searched_for_close_up_while_their_file_is_there(real_model, tmp_path):
    rng, shop = np.random.default_rng(3), tmp_path / "shop"
    shop.mkdir()
    draw_outfit(choose_outfit(rng), rng, 900).image.convert("RGB").save(street := tmp_path / "street.png")
    with Library(tmp_path / "library", real_model) as library:
        analysis = library.analyze(street)
        shoes = next(piece for piece in analysis.pieces if piece.kind == "shoes")
        load_photo(street, None).image.crop(shoes.box.padded(1)).save(shop / "shoes.png")
        library.index([shop])

        def score(**fields):
            return library.search(Query(analysis=analysis, piece="shoes", **fields)).scores[0]

        from_afar = score()
        assert score(photo=street) > from_afar + 0.05
        street.unlink()
        assert score(photo=street) == from_afar
