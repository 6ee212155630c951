"""Conversion of 8-bit images to sRGB by their embedded ICC profiles."""

import io
from functools import lru_cache

from PIL import Image, ImageCms


@lru_cache(maxsize=32)
def _build_transform(icc_profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None for an sRGB profile, and for an invalid one, which image viewers ignore too."""
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        if (profile.profile.profile_description or "").startswith(("sRGB IEC", "sRGB built-in")):
            return None
        return ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB")
    except OSError, ImageCms.PyCMSError:
        return None


def convert_to_srgb(image: Image.Image, icc_profile: bytes | None) -> Image.Image:
    """Convert an image to sRGB.

    Parameters
    ----------
    image : PIL.Image.Image
        Opaque, with 8 bits per channel. An image of mode RGB is converted in place.
    icc_profile : bytes or None
        With None or an invalid profile, only the mode is converted.

    Returns
    -------
    PIL.Image.Image
        Of mode RGB. An image of mode L is returned unchanged.
    """
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    if icc_profile and image.mode != "L" and (transform := _build_transform(icc_profile, image.mode)):
        image = transform.apply_in_place(image) if image.mode == "RGB" else transform.apply(image)
        del image.info["icc_profile"]
    return image.convert("RGB") if image.mode == "CMYK" else image
