import zlib

import numpy as np
import pytest
from PIL import Image

from rocm_accept.payload import picture


# CRC-32 of what cv2.resize of OpenCV 5.1.0 made of the same pixels.
@pytest.mark.parametrize(
    ("height", "width", "checksum"),
    [
        (360, 480, 0x988678BE),
        (454, 454, 0xEFEDEE76),
        (227, 227, 0x811A669B),
        (100, 37, 0x4D78208D),
        (1, 1, 0x45408045),
        (3, 1000, 0x77D783C6),
        (1201, 229, 0xD2EC34E9),
        (228, 226, 0xDB48494),
    ],
)
def test_resize_is_opencvs(height, width, checksum):
    pixels = (np.arange(height * width * 3, dtype=np.int64) ** 2 * 7919 % 65521 % 256).astype(np.uint8)
    assert zlib.crc32(picture.resize(pixels.reshape(height, width, 3), 227, 227).tobytes()) == checksum


@pytest.mark.parametrize(
    ("mode", "colour", "bgr"), [("RGB", (1, 2, 3), [3, 2, 1]), ("RGBA", (1, 2, 3, 4), [3, 2, 1]), ("L", 9, [9, 9, 9])]
)
def test_any_picture_is_read_blue_first(tmp_path, mode, colour, bgr):
    Image.new(mode, (2, 1), colour).save(tmp_path / "picture.png")
    assert picture.read_bgr(tmp_path / "picture.png").tolist() == [[bgr, bgr]]
