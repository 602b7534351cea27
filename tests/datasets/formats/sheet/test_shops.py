import pytest

from fashion_browser.datasets.load import load_dataset
from tests.datasets.helpers import annotations, by_photo, export, make_photos, with_category, write_files

AT = "https://shop.invalid/files/"
SHOPIFY = f"""Handle,Title,Vendor,Type,Tags,Published,Option1 Value,Variant SKU,Image Src,Variant Image,Status
wrap,Wrap,Acme,Dress,"linen, red",TRUE,S,wrap-s,{AT}a.jpg?v=17,{AT}b.jpg?v=18,active
wrap,,,,,,M,wrap-m,{AT}b.jpg?v=17,,
wrap,,,,,,L,wrap-l,,,
pleat,Pleat,Other,Skirt,wool,FALSE,S,pleat-s,{AT}c.jpg,,draft
pleat,,,,,,M,pleat-m,{AT}d.jpg,,
"""
WOOCOMMERCE = f"""ID,Type,SKU,Name,Published,Is featured?,Tax status,Categories,Tags,Images,Parent
7,variable,wrap,Wrap,1,0,taxable,"Sale, Clothing > Dress","linen, red","{AT}a.jpg, {AT}b-300x300.jpg",
8,variation,wrap-s,Wrap S,1,1,none,,,,wrap
9,variable,pleat,Pleat,1,0,taxable,Clothing > Skirt,wool,{AT}c.jpg,
10,variation,pleat-m,Pleat M,1,0,none,,,{AT}d.jpg,id:9
"""
MAGENTO = """sku,product_type,categories,tags,visibility,base_image,additional_images
wrap,configurable,Default Category/Women/Dress,linen|red,Catalog,/w/r/a.jpg,"/w/r/a.jpg,/w/r/b.jpg"
pleat,simple,Default Category/Women/Skirt,wool,Search,/p/l/c.jpg,/p/l/d.jpg
"""
FEED = f"""id\titem_group_id\tproduct_type\ttags\tavailability\timage_link\tadditional_image_link
1\twrap\tWomen > Dress\tlinen,red\tin stock\t{AT}a.jpg\t{AT}b.jpg
2\tpleat\tWomen > Skirt\twool\tpreorder\t{AT}c.jpg\t
3\tpleat\tWomen > Skirt\twool\tin stock\t{AT}d.jpg\t{AT}c.jpg
"""
WRAP = [{"category": "Dress", "has": ["linen", "red"], "item": "wrap"}]
PLEAT = [{"category": "Skirt", "has": ["wool"], "item": "pleat"}]


@pytest.fixture(
    params=[SHOPIFY, WOOCOMMERCE, MAGENTO, FEED], ids=["Shopify", "WooCommerce", "Magento", "feed"]
)
def shop(request, tmp_path):
    make_photos(tmp_path / "shop", "a.jpg", "b.jpg", "more/c.jpg", "more/d.jpg")
    return load_dataset(write_files(tmp_path / "shop", {"products.csv": request.param}))


def test_each_photo_has_its_products_labels_and_no_bookkeeping(shop):
    assert annotations(shop) == {"a.jpg": WRAP, "b.jpg": WRAP, "c.jpg": PLEAT, "d.jpg": PLEAT}
    assert ([group.name for group in shop.schema.groups], shop.problems) == (["tags"], ())


@pytest.mark.parametrize("relabelled", [[0], [1], [2], [3], [0, 1], [2, 3]])
def test_an_edit_reaches_only_its_own_photos(shop, tmp_path, relabelled):
    edited = with_category(shop, relabelled, "Gown, long")
    written = export(edited, tmp_path)
    assert (annotations(load_dataset(written.path)), written.losses) == (annotations(edited), ())
    if len(relabelled) == 2:
        assert len(written.path.read_text().splitlines()) == len(shop.source.read_text().splitlines())


@pytest.mark.parametrize("excluded", range(4))
def test_an_excluded_photo_leaves_its_product(shop, tmp_path, excluded):
    edited = shop.take([row for row in range(4) if row != excluded])
    assert by_photo(load_dataset(export(edited, tmp_path).path)) == by_photo(edited)
