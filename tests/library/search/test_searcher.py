import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from fashion_browser.errors import LibraryError, ModelError, PhotoError
from fashion_browser.garments import PARTS, Box
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters, Query
from tests.library.helpers import garment, paths_of, put


def stored_vectors(library, ids):
    return np.array([library.analyze(photo).features.vector for photo in ids])


def test_every_kind_of_source_finds_the_same_neighbours(library, archive, model):
    path, ids = archive / "spring/look 0.jpg", library.photos.ids()
    vectors = model.spaces.vectors("look", stored_vectors(library, ids))
    expected = ids[np.argsort(-vectors @ vectors[ids == library.photos.find(path)][0])]
    for source in (path, library.photos.find(path), path.read_bytes(), load_photo(path)):
        results = library.search(Query(source))
        assert results.ids.tolist() == expected.tolist()
        assert results.scores[0] == pytest.approx(1, abs=1e-3)
    assert model.passes == 1  # Only the decoded photo has no hash.


def test_a_part_search_ranks_by_that_part_among_garments_that_have_it(library, model):
    ids = library.photos.ids()
    stored = stored_vectors(library, ids)
    for part in PARTS:
        members = model.spaces.members(part, stored)
        vectors = model.spaces.vectors(part, stored[members])
        if members.any():
            found = library.search(Query(ids[members][0], part=part))
            assert found.ids.tolist() == ids[members][np.argsort(-vectors @ vectors[0])].tolist()


def test_a_part_that_the_garment_lacks_is_named(library, model):
    analysis = library.analyze(library.photos.ids()[0])
    vector = analysis.features.vector.copy()
    vector[model.card.layout.presence] = 0
    partless = replace(analysis, features=replace(analysis.features, vector=vector))
    with pytest.raises(PhotoError, match="No collar"):
        library.search(Query(analysis=partless, part="collar"))


def test_a_region_finds_the_garment_in_it(library, archive, tmp_path):
    left, right = (Image.open(archive / f"spring/look {number}.jpg") for number in (0, 1))
    both = Image.new("RGB", (left.width + right.width + 60, left.height), left.getpixel((0, 0)))
    both.paste(left), both.paste(right, (left.width + 60, 0))
    both.save(tmp_path / "both.png")
    boxes = Box(8, 0, left.width - 8, 128), Box(left.width + 68, 0, both.width, 128)
    best = [library.search(Query(tmp_path / "both.png", box), k=1).ids[0] for box in boxes]
    assert [path.name for path in paths_of(library, best)] == ["look 0.jpg", "look 1.jpg"]


def test_colour_search_and_filter_go_by_the_garment(library):
    ids = library.photos.ids()
    for photo in ids[:4]:
        main = library.analyze(photo).colours[0]
        assert photo in library.search(Query(colour=main), k=2).ids
        assert photo in library.photos.ids(Filters(colours=frozenset({main.family})))
    assert sorted(library.photos.ids(sort="colour")) == sorted(ids)


def test_the_colour_weight_moves_between_cut_and_colour(library):
    ids = library.photos.ids()
    first = library.analyze(ids[0])
    comparisons = [library.compare(first, library.analyze(photo)) for photo in ids]
    for weight, side in ((0, "cut"), (1, "colour")):
        expected = ids[np.argsort([-getattr(comparison, side) for comparison in comparisons])]
        assert library.search(Query(ids[0], colour_weight=weight)).ids.tolist() == expected.tolist()
    assert comparisons[0].overall == pytest.approx(1, abs=1e-3)
    assert set(comparisons[0].shared_tags) >= {tag.name for tag in first.shown_attributes}
    assert set(comparisons[0].parts) == {part for part in PARTS if first.part_box(part)}


def test_a_colour_steers_a_photo(library):
    ids = library.photos.ids()
    far = library.search(Query(ids[0])).ids[-1]
    steered = library.search(Query(ids[0], colour=library.analyze(far).colours[0])).ids.tolist()
    assert steered.index(far) < len(ids) - 1


def test_words_find_names_folders_and_tags_without_a_text_encoder(library, archive):
    def found(words):
        return {path.name for path in paths_of(library, library.search(Query(words=words)).ids)}

    library.tags.add([library.photos.find(archive / "autumn/look 7.jpg")], "Fitting 3")
    assert found("SPRING") == {f"look {number}.jpg" for number in range(6)}
    assert found("autumn look 11") == {"look 11.jpg"}
    assert found("fitting") == {"look 7.jpg"}
    with pytest.raises(ModelError, match="no text encoder"):
        found("pring")


def test_filters_combine_and_their_counts_are_what_each_would_show(library, archive):
    ids = library.photos.ids()
    library.tags.add(ids[::2], "even")
    category = library.photos.record(ids[0]).category
    for filters in (
        Filters(),
        Filters(tags=frozenset({"even"}), folders=frozenset({archive / "autumn"})),
        Filters(categories=frozenset({category})),
    ):
        counts = library.photos.counts(filters)
        assert counts.total == len(library.photos.ids(filters))
        assert set(library.search(Query(ids[0]), filters).ids) == set(library.photos.ids(filters))
        for field in ("categories", "attributes", "colours", "folders"):
            assert getattr(counts, field)
            for choice, count in getattr(counts, field).items():
                assert count == len(library.photos.ids(replace(filters, **{field: frozenset({choice})})))
    assert library.photos.counts().folders == {archive: 12, archive / "autumn": 6, archive / "spring": 6}
    assert library.photos.counts().tags == {"even": 6}


def test_values_of_one_group_add_up_and_other_groups_narrow(library, model):
    ids = library.photos.ids()
    first, second = [group.values for group in model.schema.groups if group.exclusive][:2]
    library.tags.add(ids[:4], first[0]), library.tags.add(ids[4:], first[1])
    library.tags.add(ids, second[0]), library.tags.add(ids[:2], second[1])
    assert len(library.photos.ids(Filters(attributes=frozenset(first[:2])))) == 12
    assert len(library.photos.ids(Filters(attributes=frozenset({first[0], second[0]})))) == 2


def test_a_filter_is_found_by_any_spelling(library, model):
    category = model.schema.categories[0]
    assert library.photos.filters_for([f" {category.upper()} ", "Red"]) == Filters(
        categories=frozenset({category}), colours=frozenset({"red"})
    )
    with pytest.raises(LibraryError, match=f"did you mean “{category}”"):
        library.photos.filters_for([category + "q"])


def test_sorting(library, archive):
    for age, path in enumerate(sorted(archive.rglob("*.jpg"))):
        os.utime(path, (1e9, 1e9 + age * 7 % 12))
    library.index()
    for sort, key in (
        ("newest", lambda r: -r.modified),
        ("oldest", lambda r: r.modified),
        ("largest", lambda r: -r.size),
    ):
        keys = [key(record) for record in library.photos.records(library.photos.ids(sort=sort))]
        assert keys == sorted(keys)
    assert [path.stem[5:] for path in paths_of(library)] == [str(n) for n in (*range(6, 12), *range(6))]


def test_an_empty_library_and_an_empty_query(empty_library):
    for query in (Query(garment(0)), Query(colour=Colour.parse("red"))):
        assert len(empty_library.search(query, fold_duplicates=True).ids) == 0
    with pytest.raises(LibraryError, match="nothing to search for"):
        empty_library.search(Query(words="  "))


def test_a_changed_photo_is_never_found_by_what_it_was(library, archive):
    assert library.search(Query(garment(0))).scores[0] > 0.999
    put(archive / "spring/look 0.jpg", garment(20))
    with Library(library.folder) as scanning_only:
        scanning_only.index()
    assert library.search(Query(garment(0))).searched == 11
    library.index()
    assert library.search(Query(garment(0))).scores[0] < 0.999 < library.search(Query(garment(20))).scores[0]


@pytest.mark.parametrize("harm", ["delete", "cut"])
def test_thumbnails_are_made_again(library, harm):
    before = {photo: library.photos.thumbnail(photo) for photo in library.photos.ids()}
    for path in library.folder.rglob("*.webp"):
        path.write_bytes(path.read_bytes()[:100])
    if harm == "delete":
        shutil.rmtree(library.folder / "thumbnails")
    assert {photo: library.photos.thumbnail(photo) for photo in before} == before
