from datetime import date, timedelta
from io import BytesIO

from PIL import Image

from fashion_browser.library.query import DateRange, Filters, Query
from tests.library.helpers import garment, paths_of, put


def test_stars_filter_count_and_sort(library):
    ids = library.photos.ids()
    library.stars.set(ids[:3], 2), library.stars.set(ids[5:6], 4)
    assert library.photos.ids(Filters(stars=3)).tolist() == [ids[5]]
    assert set(library.search(Query(ids[7]), Filters(stars=2)).ids) == {*ids[:3], ids[5]}
    assert library.photos.counts(Filters(stars=3)).stars == {1: 4, 2: 4, 3: 1, 4: 1}
    assert [record.stars for record in library.photos.records(library.photos.ids(sort="stars")[:5])] == [
        4,
        2,
        2,
        2,
        0,
    ]


def test_a_note_is_found_by_its_words(library):
    photo = library.photos.ids()[4]
    library.notes.set([photo], "Ask the mill about this bouclé")
    assert library.search(Query(words="boucle MILL")).ids.tolist() == [photo]


def test_both_ends_of_a_range_of_days_count(library, archive):
    for name, taken in (
        ("early", "2024:03:01 00:00:00"),
        ("late", "2024:03:31 23:59:59"),
        ("after", "2024:04:01 00:00:00"),
    ):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = taken
        Image.open(BytesIO(garment(0))).save(buffer := BytesIO(), "JPEG", exif=exif)
        put(archive / f"{name}.jpg", buffer.getvalue())
    library.index()

    def names(**ranges):
        return [path.stem for path in paths_of(library, library.photos.ids(Filters(**ranges), "taken"))]

    assert names(taken=DateRange(date(2024, 3, 1), date(2024, 3, 31))) == ["late", "early"]
    assert names(taken=DateRange(date.min, date.max)) == ["after", "late", "early"]
    yesterday = date.today() - timedelta(1)
    assert (
        len(names(added=DateRange(yesterday))),
        names(added=DateRange(None, yesterday - timedelta(1))),
    ) == (15, [])


def test_without_is_the_complement_and_photos_are_just_those(library):
    ids = library.photos.ids()
    library.tags.add(ids[:2], "Our Check")
    category = library.photos.record(ids[0]).category
    for name in ("our check", category, "red", "navy"):
        having, lacking = (
            library.photos.ids(library.photos.filters_for([name], without=side)) for side in (False, True)
        )
        assert sorted([*having, *lacking]) == sorted(ids)
    assert library.photos.ids(Filters(photos=frozenset(ids[3:5].tolist()))).tolist() == ids[3:5].tolist()
