"""`features` in a study: a pretrained encoder or the scattering transform, on pixels, photos and text."""

import shutil

import pandas as pd
import pytest

import boundlab
import study
from boundlab.models.bundle import Bundle
from boundlab.models.results import Result
from study.bundles.verify import verify
from study.fit.export import export

HEAD = {"architecture": "linear", "prior_fraction": 0, "prior_scale": 1, "directions": 8, "draws": 2000}
HEAD |= {"objective": "kl", "optimizer": "adam", "lr": 0.3, "momentum": 0.9, "epochs": 30, "test_passes": 1}


def run(tmp_path, data, **grid):
    file = {"grid": HEAD | grid, "independent": True}
    return study.run(file, data=data, out=tmp_path / "runs", cluster="none")


def test_photos_all_certify_are_encoded_once_and_the_bundle_names_its_encoder(
    photos, image_encoder, encoded, fresh_cache, tmp_path
):
    runs = run(tmp_path, photos, features=[str(image_encoder), "scattering"]).set_index("features")
    assert (runs["n_cert"] == 96).all() and (runs["priors_tried"] == 2).all() and len(encoded) == 120
    own = runs.loc[str(image_encoder)]
    assert own["certificate"] < 0.35 and "never saw these rows" in own["warnings"]
    for name, run_id in zip("ab", runs["run_id"], strict=True):
        export(run_id, tmp_path / name, tmp_path / "runs")
        assert not verify(tmp_path / name, str(photos)).failed
        named = "Provided that the encoder" in Result.of(Bundle.read(tmp_path / name)).promise
        assert named == (run_id == own["run_id"])
        assert len(boundlab.load(tmp_path / name).predict(sorted(photos.glob("red/*"))[:3])) == 3


def test_other_weights_in_the_folder_are_another_prior(image_encoder, tmp_path):
    from safetensors.numpy import load_file, save_file

    folder = shutil.copytree(image_encoder, tmp_path / "encoder")
    given = {"features": str(folder), "train_fraction": 0.1, "test_fraction": 0, "epochs": 1}
    assert run(tmp_path, "digits", **given)[["n_cert", "priors_tried"]].to_numpy().tolist() == [[180, 1]]
    weights = load_file(folder / "model.safetensors")
    save_file({name: 2 * value for name, value in weights.items()}, folder / "model.safetensors")
    assert run(tmp_path, "digits", **given)["priors_tried"].tolist() == [2, 2]


def test_text_takes_an_encoder_of_text_and_no_other(text_encoder, image_encoder, tmp_path):
    texts = [f"the film was very {mood} and a {number}" for number in range(40) for mood in ("good", "bad")]
    table = pd.DataFrame({"review": texts, "mood": ["good", "bad"] * 40})
    runs = run(tmp_path, table, features=["none", str(text_encoder)], prior_fraction=0.7, prior_epochs=1)
    plain, rich = runs["parameters"].sort_values()
    assert rich - plain == 2 * 16
    for data, encoder, needs in [
        (table, image_encoder, "RGB images"),
        ("digits", text_encoder, "free text"),
        (table, text_encoder, "3 rows of .* do not show which column"),
    ]:
        with pytest.raises(ValueError, match=needs):
            run(tmp_path, data, features=str(encoder))
