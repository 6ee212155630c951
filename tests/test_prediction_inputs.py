"""The kinds of input that a saved model accepts."""

import io

import numpy as np
import pytest
from PIL import Image

from domainpath.detection.prediction_inputs import gather_images
from domainpath.errors import InputError
from domainpath.io.domain import Domain
from domainpath.io.file_hashes import hash_file
from domainpath.io.images import open_image

PIXELS = np.random.default_rng(0).integers(0, 256, (10, 12, 3), np.uint8)
DOMAIN = Domain(path="")


@pytest.fixture
def path(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def load_all(samples):
    return [np.asarray(open_image(each)) for each in gather_images(samples, DOMAIN).images]


def test_gather_images_reads_each_kind_of_input_as_one_image(path):
    content, channels_first = path.read_bytes(), np.moveaxis(PIXELS, -1, 0)
    with path.open("rb") as file:
        in_memory = [content, bytearray(content), memoryview(content), io.BytesIO(content), file]
        for sample in [*in_memory, path, str(path), Image.open(path), PIXELS, channels_first]:
            assert np.array_equal(load_all(sample), [PIXELS])
        assert not file.closed
    assert gather_images([content, path, io.BytesIO(content)], DOMAIN).names == ["1", str(path), "3"]
    assert hash_file(content) == hash_file(path)


def test_gather_images_splits_a_batch_array():
    batch = np.stack([PIXELS, 255 - PIXELS])
    assert np.array_equal(load_all(batch), batch)
    assert np.array_equal(load_all(np.moveaxis(batch, -1, 1)), batch)
    assert np.array_equal(load_all(batch[..., 0]), batch[..., 0])
    assert gather_images(batch, DOMAIN).names == ["1", "2"]


def test_gather_images_accepts_a_fragment(path):
    assert np.array_equal(load_all(f"{path}#xywh=2,1,5,4"), [PIXELS[1:5, 2:7]])


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (3, "type int"),
        ([1, 2], "type int"),
        (None, "type NoneType"),
        ({"path": "a.png"}, "type dict"),
        (np.frombuffer(b"\x03\x04", np.uint8), "type uint8"),
        (io.StringIO("text"), "binary mode"),
        (np.zeros((4, 9, 9)), "one RGBA image or four"),
        (np.zeros((2, 9, 9, 9)), "no axis of 1, 3 or 4 channels"),
    ],
)
def test_gather_images_rejects_other_inputs(samples, message):
    with pytest.raises(InputError, match=message):
        gather_images(samples, DOMAIN)
