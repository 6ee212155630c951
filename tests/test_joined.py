"""Colour, scenes, joined features, and the choice among features."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from networks import extract_rows, hub, make_photos, save_dinov2  # noqa: F401
from PIL import Image, ImageDraw

from domainpath.errors import InputError
from domainpath.features import feature_class
from domainpath.features.choice import choose_feature
from domainpath.features.colour import Colour
from domainpath.features.deep import Dinov2
from domainpath.features.extract import extract_items
from domainpath.features.joined import Joined
from domainpath.features.pixels import Pixels
from domainpath.features.scenes import extract_foreground, make_scenes
from domainpath.io.samples import Listing
from domainpath.utils.settings import build_validated


def draw_product(colour, background="white", box=(30, 10, 69, 89)):
    image = Image.new("RGB", (100, 100), background)
    ImageDraw.Draw(image).rectangle(box, colour)
    return image


def embed_directly(feature, images):
    """Return the rows of all images, including the blank ones that ``extract_items`` would report."""
    return np.concatenate(feature.compute_items([feature.prepare_image(image) for image in images]))


def test_colour_separates_hues_on_any_plain_background():
    images = [draw_product("red", background) for background in ("white", "gray", "black")]
    red, *others, green = extract_rows(Colour(), [*images, draw_product("green")])
    assert min(red @ other for other in others) > 0.98 > 0.2 > red @ green


def test_colour_hue_bins_wrap_around():
    warm, cool = extract_rows(Colour(), [draw_product((255, 4, 0)), draw_product((255, 0, 4))])
    assert warm @ cool > 0.9


def test_colour_ignores_a_faint_cast():
    images = [Image.new("L", (1, 1)), draw_product((130, 128, 128)), draw_product((128, 128, 131))]
    actual = embed_directly(Colour(), images)
    np.testing.assert_allclose(actual @ actual.T, 1, atol=0.01)


def test_extract_foreground_keeps_white_inside_the_object():
    image = draw_product("red")
    ImageDraw.Draw(image).rectangle((40, 40, 59, 59), "white")
    foreground = extract_foreground(image)
    assert foreground.width / foreground.height == pytest.approx(0.5, abs=0.02)
    assert foreground.getpixel((foreground.width // 2, foreground.height // 2)) == (255, 255, 255, 255)


def test_make_scenes_fills_the_image_with_the_object():
    for scene in map(np.asarray, make_scenes(draw_product("red"))):
        assert (scene[..., 0] > 200).mean() > 0.5 and (scene[..., 1] > 200).mean() < 0.01


def test_make_scenes_requires_a_solid_object_on_white():
    lines = draw_product("white")
    ImageDraw.Draw(lines).line((10, 10, 90, 90), "black", 3)
    assert [
        len(make_scenes(image)) for image in (draw_product("red", "gray"), draw_product("white"), lines)
    ] == [0, 0, 0]
    assert len(make_scenes(draw_product("red", box=(50, 0, 51, 99)))) == 2


def test_source_scenes_changes_only_the_rows_of_source_images_on_white(tmp_path):
    save_dinov2(tmp_path)
    plain, with_scenes = Dinov2(model=str(tmp_path)), Dinov2(model=str(tmp_path), source_scenes=True)
    images = [draw_product("red", "gray"), draw_product("red"), draw_product("blue", "gray")]
    before, after = (
        extract_rows(plain, images),
        extract_rows(with_scenes.configure_for_side("source"), images),
    )
    np.testing.assert_array_equal(after[::2], before[::2])
    views = extract_rows(plain, [images[1], *make_scenes(images[1])])
    assert np.linalg.norm(after[1]) == pytest.approx(np.linalg.norm(views, axis=1).mean())
    assert np.corrcoef(after[1], views.mean(axis=0))[0, 1] == pytest.approx(1)
    assert with_scenes.configure_for_side("target") == plain


def test_joined_concatenates_rows_scaled_to_their_weights(tmp_path):
    images = [*make_photos(3), Image.new("RGB", (9, 9))]
    joined = build_validated(Joined, {"parts": [{"kind": "pixels", "size": 4}, "colour"]})
    actual, grey = embed_directly(joined, images), extract_rows(Pixels(size=4), images[:3])
    np.testing.assert_allclose(actual[:3, :16], grey / np.linalg.norm(grey, axis=1)[:, None], rtol=1e-5)
    assert not actual[3, :16].any()
    np.testing.assert_allclose(actual[:, 16:], 0.4 * embed_directly(Colour(), images), rtol=1e-5)
    missing, item = extract_items(joined, [tmp_path / "none.png", images[0]])
    assert isinstance(missing, str) and np.array_equal(item[0], actual[0])


def test_joined_pins_its_parts(tmp_path):
    directory = tmp_path / "model"
    save_dinov2(directory)
    network = {"kind": "dinov2", "model": str(directory), "source_scenes": True}
    joined = build_validated(Joined, {"parts": [network, "colour"], "weights": [2, 1]})
    assert not joined.is_fetched()
    joined.fetch_files()
    assert joined.is_fetched() and "domainpath.features.deep" in joined.list_modules()
    saved = Joined(**json.loads(json.dumps(asdict(joined.pin_settings().configure_for_side("target")))))
    assert saved.parts[0]["source_scenes"] is False
    assert np.linalg.norm(extract_rows(saved, make_photos(1))[0, :32]) == pytest.approx(2)
    save_dinov2(directory, seed=1)
    with pytest.raises(InputError, match="have changed"):
        extract_rows(saved, make_photos(1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "name the features"),
        ({"parts": ["pixels", "color"]}, "did you mean 'colour'"),
        ({"parts": ["pixels", "surf"]}, "surf learns"),
        ({"parts": [{"kind": "pixels", "size": 0}]}, "size"),
        ({"parts": ["pixels", "colour"], "weights": [1]}, "one for each"),
    ],
)
def test_joined_check_names_invalid_parts(settings, message):
    with pytest.raises(InputError, match=message):
        build_validated(Joined, settings)


@pytest.mark.parametrize(
    ("colour", "side", "images_per_class", "kind"),
    [
        ("gray", 32, 1, "pixels"),
        ("red", 32, 9, "siglip2"),
        ("gray", 600, 9, "siglip2"),
        ("red", 99, 2, "siglip2"),
    ],
)
def test_choose_feature_returns_valid_settings_for_the_images(colour, side, images_per_class, kind, tmp_path):
    Image.new("RGB", (side, side), colour).save(tmp_path / "a.jpg")
    labels = ["cat", "dog"] * images_per_class
    listing = Listing(tmp_path, {"path": ["gone.jpg"] + ["a.jpg"] * (len(labels) - 1), "label": labels}, [])
    settings, explanation = choose_feature([listing], [listing])
    assert settings.pop("kind") == kind and explanation.startswith("Using")
    build_validated(feature_class(kind), settings)
    assert choose_feature([listing], [listing], needs_text=True).settings == {"kind": "siglip2"}
    assert choose_feature([], [listing]).settings == {"kind": "siglip2"}
