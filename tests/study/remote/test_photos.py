"""Photos that lie only on the laptop, and a head that has the encoder or lacks it."""

import shutil

import pytest

from tests.study.images.conftest import save_image_encoder, save_photos
from tests.study.remote.test_ray_up import ray_up

CERTIFY = "cd /tmp/work && python -m study.certify photos --encoder /tmp/encoder --trials 1"


@pytest.mark.clusters
def test_the_head_encodes_what_the_laptops_cache_lacks_and_else_the_laptop_does(lab):
    laptop, head, *_ = lab
    head.serve_ssh()
    ray_up(laptop, head)
    photos = save_photos(laptop.disk / "work" / "photos", 60, 0)
    save_image_encoder(laptop.disk / "encoder")
    assert "could not encode" in laptop.run(f"{CERTIFY} --out first")

    shutil.copytree(laptop.disk / "encoder", head.disk / "encoder")
    save_photos(photos, 20, 1)
    printed = laptop.run(f"{CERTIFY} --out second")
    assert printed.count("Encoding 20 images") == 1, printed
    assert "could not encode" not in printed and "on this process" not in printed, printed
    assert list((head.disk / "home" / ".cache" / "boundlab" / "features").iterdir())
