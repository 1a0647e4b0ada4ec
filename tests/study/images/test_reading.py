"""Images as people have them."""

import io
import pickle
import re
import shutil
import struct
import tracemalloc
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

from boundlab.models.errors import InputError
from boundlab.models.guard import guard
from boundlab.models.tabular.pictures import decoded
from boundlab.models.tabular.preprocessing import Preprocessing
from study.data.sources import Sources
from tests.study.images.conftest import save_photos

RAMP = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5
COLOUR = np.stack([RAMP, RAMP[::-1], 255 - RAMP], 2)
GREY = np.stack([RAMP] * 3, 2)


def saved(image, kind, **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def turned():
    (exif := Image.Exif())[0x0112] = 6
    return saved(Image.fromarray(np.rot90(COLOUR)), "PNG", exif=exif)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (saved(Image.fromarray(RAMP), "PNG"), GREY),
        (saved(Image.fromarray(RAMP.astype(np.uint16) * 257), "PNG"), GREY),
        (saved(Image.fromarray(RAMP.astype(np.float32) / 255), "TIFF"), GREY),
        (saved(Image.fromarray(COLOUR).convert("CMYK"), "TIFF"), COLOUR),
        (saved(Image.fromarray(COLOUR).convert("CMYK"), "JPEG", quality=100), COLOUR),
        (saved(Image.fromarray(COLOUR).quantize(), "GIF"), COLOUR),
        (saved(Image.fromarray(np.dstack([0 * GREY, 255 - RAMP])), "PNG"), GREY),
        (turned(), COLOUR),
    ],
    ids=["grey", "16 bits", "floats", "CMYK", "CMYK JPEG", "palette", "black ink on nothing", "EXIF"],
)
def test_an_image_is_what_a_viewer_shows(content, expected):
    np.testing.assert_allclose(np.asarray(decoded(content, "x"), float), expected, atol=2)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_an_image_past_the_limit_is_refused_by_its_header(side):
    content = saved(Image.new("1", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    with pytest.raises(InputError, match=r"big\.png has over 128,000,000 pixels"):
        decoded(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:], "big.png")


def test_a_folder_is_found_by_its_bare_name_and_says_what_it_leaves_out(tmp_path, monkeypatch):
    folder = save_photos(tmp_path / "pets" / "unzipped", 30, 0)
    first = min(folder.glob("red/*"))
    first.rename(first.with_suffix(".PNG"))
    for name in (".DS_Store", "red/._1.png", "red/Thumbs.db", "notes.txt", "blue/empty.jpg"):
        (folder / name).touch()
    (folder / "blue/cut.png").write_bytes(min(folder.glob("blue/0*")).read_bytes()[:90])
    shutil.copy(first.with_suffix(".PNG"), folder / "loose.png")
    monkeypatch.chdir(tmp_path)
    data = Sources().load("pets")
    assert (len(data.inputs), data.inputs["image"].isna().sum(), {*data.target}) == (32, 2, {"red", "blue"})
    unread, unlabelled = data.warnings
    assert all(part in unread for part in ("2 of 33 images", "blue/cut.png", "blue/empty.jpg"))
    assert "Left out 1 " in unlabelled
    assert "notes.txt" in data.notes[0] and "DS_Store" not in data.introduction()


def test_a_test_folder_is_the_test_set(tmp_path):
    for seed, (part, count) in enumerate({"Train": 20, "val": 6, "test": 9}.items()):
        save_photos(tmp_path / part, count, seed)
    data = Sources().load(str(tmp_path))
    assert (data.description.rows, data.description.test_rows) == (35, 9)
    assert [cell.name.startswith("test/") for cell in data.inputs["image"]] == [False] * 26 + [True] * 9


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        (["a.png", "b.png"], "no folder for each class"),
        (["train/a.png", "test/b.png"], "no folder for each class"),
        (
            ["ill/ann/a.png", "ill/bob/b.png", "well/cy/c.png"],
            "ill/ann and ill/bob .* groups such as patients",
        ),
        (["train/x/a.png", "test/x/b.png", "extra/c.png"], "not clear which folders are classes"),
        (["x/a.png", "y/b.png"], "no image can be read"),
    ],
)
def test_a_folder_that_is_unclear_is_refused(files, complaint, tmp_path):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=complaint):
        Sources().load(str(tmp_path))


def test_a_folder_a_table_of_paths_and_hugging_faces_parquet_are_one_table(photos, tmp_path):
    data = Sources().load(str(photos))
    names = [cell.name for cell in data.inputs["image"]]
    shutil.copytree(photos, tmp_path / "files")
    paths = [f"files\\{name.replace('/', chr(92))}" for name in names]
    pd.DataFrame({"image": paths, "label": data.target}).to_csv(tmp_path / "t.csv", index=False)
    cells = [{"bytes": (photos / name).read_bytes(), "path": None} for name in names]
    pd.DataFrame({"image": cells, "label": data.target}).to_parquet(tmp_path / "t.parquet")
    opened = pd.DataFrame({"image": [photos / name for name in names], "label": data.target})
    for source in (str(tmp_path / "t.csv"), str(tmp_path / "t.parquet"), opened):
        other = Sources().load(source)
        assert other.description.fingerprint == data.description.fingerprint
        assert pickle.loads(pickle.dumps(other.inputs)).iloc[7, 0].image() == data.inputs.iloc[7, 0].image()


def test_names_of_absent_images_stay_text_and_that_is_said(tmp_path):
    rows = "".join(f"gone/{n}.jpg,{n % 7},{n % 2}\n" for n in range(30))
    (tmp_path / "t.csv").write_text("photo,age,y\n" + rows)
    data = Sources().load(str(tmp_path / "t.csv"))
    assert data.kinds == {"photo": "left out", "age": "number"}
    assert "'photo' names images" in data.introduction()


def test_a_bundle_from_before_its_paths_were_opened_still_finds_its_table(tmp_path):
    save_photos(tmp_path / "away", 30, 0)
    rows = "".join(
        f"files/{p.parent.name}/{p.name},{len(p.name)},a{n % 2}\n"
        for n, p in enumerate(tmp_path.glob("*/*/*"))
    )
    (table := tmp_path / "t.csv").write_text("photo,age,y\n" + rows)
    then = Sources().load(str(table)).description.fingerprint
    (tmp_path / "away").rename(tmp_path / "files")
    assert Sources().load(str(table)).description.fingerprint != then
    assert Sources().load_again(str(table), then).description.fingerprint == then


def test_one_picture_in_two_formats_is_a_copy(photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "twice")
    for path in sorted(folder.glob("*/*"))[::4]:
        Image.open(path).save(path.with_suffix(".bmp"))
    plain, twice = (guard(d.inputs, d.target) for d in map(Sources().load, map(str, (photos, folder))))
    assert (plain.sampling.reading, twice.sampling.reading, len(twice.rows)) == (
        "independent",
        "distinct",
        120,
    )


def test_a_photo_that_is_shrunk_compressed_or_turned_is_a_copy(tmp_path):
    source = np.random.default_rng(0)
    changes = [Image.Image.copy, lambda photo: photo.resize((70, 66)), ImageOps.mirror]
    changes.append(lambda photo: photo.transpose(Image.ROTATE_90))
    for place in range(60):
        (folder := tmp_path / source.choice(["a", "b"])).mkdir(exist_ok=True)
        photo = Image.fromarray(source.integers(0, 255, (6, 6, 3), np.uint8)).resize((120, 90))
        photo.save(folder / f"{place}.png")
        if place < 24:
            changes[place % 4](photo).save(folder / f"{place}-again.jpg", quality=80)
    data = Sources().load(str(tmp_path))
    design = guard(data.inputs, data.target)
    kept = [re.search(r"\d+", cell.name)[0] for cell in data.inputs["image"][design.rows]]
    assert design.sampling.reading == "distinct" and sorted(map(int, kept)) == [*range(60)]


def test_a_file_that_changes_once_it_is_read_is_refused(tmp_path):
    data = Sources().load(str(save_photos(tmp_path, 20, 0)))
    Image.new("RGB", (9, 9)).save(tmp_path / data.inputs.iloc[0, 0].name)
    with pytest.raises(InputError, match="has changed since it was read"):
        Preprocessing.fit(data.inputs, classes=True)


def test_a_parquet_files_images_are_not_held_in_memory(tmp_path):
    source = np.random.default_rng(0)
    files = [saved(Image.fromarray(source.integers(0, 255, (128, 128), np.uint8)), "BMP") for _ in range(600)]
    table = pd.DataFrame({"image": [{"bytes": each, "path": "x"} for each in files], "y": [0, 1] * 300})
    table.to_parquet(tmp_path / "t.parquet", row_group_size=50)
    Sources().load(table[:30])  # which imports all that it takes
    tracemalloc.start()
    data = Sources().load(str(tmp_path / "t.parquet"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.inputs.iloc[-1, 0].read() == files[-1] and peak < sum(map(len, files)) / 3


def test_small_grey_images_stay_pixels_and_photos_shrink_where_there_is_no_encoder(photos, tmp_path):
    for place in range(20):
        (tmp_path / str(place % 2)).mkdir(exist_ok=True)
        Image.fromarray(RAMP + place).save(tmp_path / str(place % 2) / f"{place}.png")
    digits = Sources().load(str(tmp_path)).inputs
    fitted = Preprocessing.fit(digits, classes=True)
    assert fitted.image_shape == (1, 6, 8)
    np.testing.assert_allclose(
        fitted(digits)[0] * 64 + 127.5, np.ravel(digits.iloc[0, 0].image().convert("L"))
    )
    assert Preprocessing.fit(Sources().load(str(photos)).inputs, classes=True).image_shape[0] == 3
