"""Pretrained encoders: their features against plain transformers, their pin, their cache and every verb."""

import base64
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from boundlab import CertifiedClassifier, GPRegressor, audit, load
from boundlab.models.bundle import Bundle
from boundlab.models.errors import InputError
from boundlab.models.serving import _load_pyfunc
from boundlab.models.tabular.pretrained import checkpoint, hub, spreading
from boundlab.models.tabular.pretrained.checkpoint import USUAL, Checkpoint
from study.bundles.predicting import predict
from study.bundles.verify import verify
from study.cluster.session import _secluded
from study.data.sources import Sources
from study.fit import certify
from tests.study.images.conftest import reviews_table, save_image_encoder, save_photos

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.slow]


def listing(folder):
    paths = sorted(folder.glob("*/*"), key=lambda path: path.name)
    return pd.DataFrame({"image": [*map(str, paths)], "label": [path.parent.name for path in paths]})


def unit(rows):
    return (rows / rows.square().mean(-1, keepdim=True).sqrt()).detach().numpy()


@pytest.fixture(scope="module")
def certified(command, photos, image_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("certified")
    arguments = photos, "--out=bundle", "--trials=2", "--encoder", image_encoder, "--cluster=local"
    done = command("study.certify", *arguments, cwd=folder, env={"BOUNDLAB_CACHE_DIR": str(folder / "cache")})
    return SimpleNamespace(bundle=folder / "bundle", out=done.stdout, progress=done.stderr)


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    return save_photos(tmp_path_factory.mktemp("later"), 40, 1)


def test_an_images_features_are_those_of_transformers_alone_or_in_a_batch(image_encoder, photos):
    from transformers import AutoModel

    images, model = [*map(Image.open, listing(photos)["image"][:9])], AutoModel.from_pretrained(image_encoder)
    together = Checkpoint.find(str(image_encoder)).features(images)
    for image, found in zip(images, together, strict=True):
        x = (np.array(image.resize((32, 32), Image.BICUBIC)) / 255 - [0.4, 0.5, 0.6]) / [0.2, 0.3, 0.25]
        last = model(torch.tensor(x).float().permute(2, 0, 1)[None]).last_hidden_state[0]
        np.testing.assert_allclose(found, np.r_[unit(last[0]), unit(last[1:].mean(0))], atol=1e-4)


def test_a_texts_features_are_those_of_transformers_alone_or_in_a_batch(text_encoder):
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = (kind.from_pretrained(text_encoder) for kind in (AutoModel, AutoTokenizer))
    texts = [*reviews_table(40)["review"], "ü", "film " * 9000]
    for text, found in zip(texts, Checkpoint.find(str(text_encoder)).features(texts), strict=True):
        last = model(**tokenizer(text, truncation=True, max_length=32, return_tensors="pt")).last_hidden_state
        np.testing.assert_allclose(found, unit(last[0].mean(0)), atol=1e-4)


@pytest.mark.parametrize("modality", ["image", "text"])
def test_the_usual_encoders_know_what_is_alike(modality):
    script = """if True:
        import sys, numpy as np
        from PIL import Image
        from sklearn.datasets import load_sample_images
        from boundlab.models.tabular.pretrained.checkpoint import Checkpoint
        items = ["Where is my card?", "My card has not arrived.", "The soup was cold."]
        if sys.argv[2] == "image":
            temple, flower = load_sample_images().images
            items = [*map(Image.fromarray, (temple, temple[:, :400], flower))]
        encoder = Checkpoint.find(sys.argv[1])
        rows = encoder.features(items)
        assert rows[0] @ rows[1] > 2 * rows[0] @ rows[2]
        assert np.allclose(encoder.features(items[1:2]), rows[1], atol=1e-3)"""
    if not os.environ.get("BOUNDLAB_TEST_ENCODERS"):
        pytest.skip("set BOUNDLAB_TEST_ENCODERS=1 to download the real encoders, or to use those downloaded")
    env = {
        name: value for name, value in os.environ.items() if name not in ("HF_HUB_OFFLINE", "HF_HUB_CACHE")
    }
    subprocess.run([sys.executable, "-c", script, USUAL[modality], modality], check=True, env=env)


def test_a_folder_becomes_a_bundle_that_predicts_and_verifies(
    certified, photos, later, image_encoder, encoded
):
    assert certified.out.startswith(f"Provided that the encoder {image_encoder} never saw these rows, with ")
    assert "Encoding 120 images" in certified.progress and "could not encode" not in certified.progress
    bundle = Bundle.read(certified.bundle)
    assert bundle.summary["certificate"] < 0.2 and not verify(certified.bundle, str(photos)).failed
    said = pd.concat(predict(bundle, later))
    assert [*said] == ["file", "prediction"] and len(said) == 40
    assert (said["file"].str.split("/").str[-2] == said["prediction"]).mean() > 0.9
    one = min(later.glob("red/*"))
    assert pd.concat(predict(bundle, one)).to_numpy().tolist() == [[str(one), "red"]]
    assert load(certified.bundle).predict([one, Image.open(one), one.read_bytes()]).tolist() == ["red"] * 3


def test_a_local_clusters_workers_share_the_users_downloads_and_features(tmp_path, monkeypatch):
    for name in ("HF_HOME", "HF_HUB_CACHE", "BOUNDLAB_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    script = """if True:
        from huggingface_hub.constants import HF_HUB_CACHE
        from boundlab.models.files import cache_folder
        print(HF_HUB_CACHE, cache_folder())"""
    user, worker = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | changes)
        for changes in ({}, _secluded(tmp_path))
    )
    assert worker == user


def test_a_summary_that_hides_its_encoder_fails(certified, tmp_path):
    bundle = Bundle.read(certified.bundle)
    del bundle.summary["encoders"]
    bundle.write(tmp_path / "b")
    assert "encoder" in verify(tmp_path / "b").failed[0]


def test_a_server_takes_base64_and_opens_no_path(certified, later):
    served, one = _load_pyfunc(str(certified.bundle)), min(later.glob("blue/*"))
    assert served.predict(pd.DataFrame({"image": [base64.b64encode(one.read_bytes()).decode()]})) == ["blue"]
    with pytest.raises(InputError, match="a server opens no path"):
        served.predict(pd.DataFrame({"image": [str(one)]}))


def test_an_audit_leaves_out_the_images_that_were_learnt_from(certified, photos, later, command, tmp_path):
    folder = shutil.copytree(later, tmp_path / "mixed")
    for path in sorted(photos.glob("*/*"))[::10]:
        shutil.copy(path, folder / path.parent.name / f"renamed-{path.name}")
    done = command("study.audit", folder, "--bundle", certified.bundle, "--out=a", cwd=tmp_path)
    assert "Left out 12 rows" in done.stdout and "Provided that the encoder" in done.stdout
    assert not verify(tmp_path / "a", str(folder)).failed


def test_other_weights_are_refused_and_a_copy_is_found(tmp_path, photos, monkeypatch):
    pinned, image = (
        Checkpoint.find(str(save_image_encoder(tmp_path / "e"))),
        [Image.new("RGB", (5, 5), "red")],
    )
    expected = pinned.features(image)
    shutil.copytree(tmp_path / "e", tmp_path / "copy")
    save_image_encoder(tmp_path / "e", seed=1)
    checkpoint._network.cache_clear()
    with pytest.raises(InputError, match=r"model\.safetensors is missing or has other content"):
        pinned.features(image)
    monkeypatch.setenv("BOUNDLAB_ENCODERS", str(tmp_path / "copy"))
    np.testing.assert_array_equal(pinned.features(image), expected)


def test_a_file_is_hashed_once_and_again_if_it_changes(image_encoder, tmp_path, monkeypatch):
    folder, read, digest = shutil.copytree(image_encoder, tmp_path / "e"), [], hub._digest
    monkeypatch.setattr(hub, "_digest", lambda path: read.append(path.name) or digest(path))
    monkeypatch.setattr(hub, "_SETTLED", 0)
    pinned = Checkpoint.find(str(folder))
    assert Checkpoint.find(str(folder)) == pinned and sorted(read) == sorted(pinned.files)

    before = (weights := folder / "model.safetensors").stat()
    weights.write_bytes(weights.read_bytes()[:-4] + b"else")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    checkpoint._network.cache_clear()
    with pytest.raises(InputError, match=r"model\.safetensors is missing or has other content"):
        pinned.features([Image.new("RGB", (5, 5))])


def test_a_file_that_has_just_changed_is_hashed_each_time(image_encoder, tmp_path, monkeypatch):
    folder = shutil.copytree(image_encoder, tmp_path / "e")
    monkeypatch.setattr(hub, "_SETTLED", 3600)
    monkeypatch.setattr(hub, "_kept_digest", None)
    assert hub.hashes(folder) == hub.hashes(image_encoder)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"model_type": "mine", "auto_map": {"AutoModel": "mine.M", "AutoConfig": "mine.C"}}, "custom code"),
        ({"_attn_implementation": "someone/kernel"}, "could fetch or run code"),
        ({"num_hidden_layers": 2, "out_features": None, "out_indices": None}, "lacks the weights"),
        (None, "pickle"),
    ],
)
def test_an_encoder_that_needs_code_or_lacks_weights_is_refused(change, complaint, image_encoder, tmp_path):
    folder = shutil.copytree(image_encoder, tmp_path / "e")
    (folder / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | (change or {})))
    if not change:
        (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(InputError, match=complaint):
        Checkpoint.find(str(folder))
    assert not (tmp_path / "ran").exists()


def test_text_is_encoded_once_and_words_stay_beside_it(text_encoder, fresh_cache, encoded, tmp_path):
    (table := reviews_table()).loc[3, "review"] = None
    model = CertifiedClassifier(trials=5, encoder=text_encoder).fit(table[["review"]], table["mood"])
    assert len(encoded) == 149 and float(model.certificate_) < 0.15
    CertifiedClassifier(trials=1, encoder=text_encoder, random_state=1).fit(table[["review"]], table["mood"])
    assert len(encoded) == 149
    model.save(tmp_path / "b")
    table.to_csv(tmp_path / "t.csv", index=False)
    assert not verify(tmp_path / "b", str(tmp_path / "t.csv")).failed
    for _ in range(2):  # what it is asked is not kept
        assert load(tmp_path / "b").predict({"review": "bad film was very the"}) == ["bad"]
    assert len(encoded) == 151


def test_an_encoder_that_no_column_would_use_is_refused(image_encoder):
    table = reviews_table()
    with pytest.raises(InputError, match="encodes image files, and no column holds that"):
        CertifiedClassifier(trials=1, encoder=image_encoder).fit(table[["review"]], table["mood"])
    with pytest.raises(InputError, match="someone/absent is not on this machine"):
        CertifiedClassifier(trials=1, encoder="someone/absent").fit(table[["review"]], table["mood"])


def test_with_no_network_and_no_cache_it_goes_on_and_says_so(command, tmp_path):
    table = reviews_table()
    table.insert(0, "reply", table["review"].to_numpy()[::-1])
    table.to_csv(tmp_path / "t.csv", index=False)
    done = command("study.certify", "t.csv", "--out=b", "--trials=1", cwd=tmp_path)
    assert done.stderr.count("Going on with no pretrained encoder") == 1
    assert done.stdout.startswith("With probability")


@pytest.mark.parametrize(("encoder", "times"), [("auto", 1), ("none", 0)])
def test_the_users_own_model_gets_no_encoder_unasked_and_hears_so(encoder, times, caplog, monkeypatch):
    monkeypatch.setattr(certify._log, "handlers", [caplog.handler])
    monkeypatch.setattr(certify._log, "propagate", False)
    table, model = reviews_table(), lambda inputs, classes: torch.nn.Linear(inputs, classes)
    fitted = CertifiedClassifier(trials=1, model=model, encoder=encoder).fit(table[["review"]], table["mood"])
    assert caplog.text.count("no pretrained encoder") == times and "encoders" not in fitted.result_.summary


@pytest.mark.parametrize(
    ("seconds", "optional", "size"), [(0.4, False, 32), (0.7, False, 24), (9, False, 16), (9, True, None)]
)
def test_the_size_is_the_largest_that_the_time_allows(
    seconds, optional, size, image_encoder, photos, fresh_cache
):
    items = Sources().load(str(photos)).inputs["image"].tolist()
    work = spreading.Work.of(Checkpoint.find(str(image_encoder)), items[:40], items, 3)
    steps = work.steps(SimpleNamespace(workers=lambda: 2), 0.5, optional)
    with pytest.raises(StopIteration) as end:
        while call := next(steps):
            call.output = spreading.encode(*call.arguments, "cpu")
            call.output.metrics["seconds"] = seconds * len(call.arguments[1])
    chosen = end.value.value
    assert (chosen and chosen.size) == size
    assert not (chosen and chosen.uncached(items))


def test_a_cache_that_cannot_be_written_costs_only_the_reuse(text_encoder, tmp_path, monkeypatch, encoded):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BOUNDLAB_CACHE_DIR", str(tmp_path / "file" / "cache"))
    encoder = Checkpoint.find(str(text_encoder))
    spreading.encode_here(encoder, ["a film"])
    kept = encoder.features(["a film"])
    assert len(encoded) == 1
    np.testing.assert_array_equal(kept, encoder.network.features(["a film"], encoder.size))


def test_a_tuned_estimator_gets_the_features(photos, later, image_encoder, command, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from sklearn.linear_model import LogisticRegression\nmodel = LogisticRegression()"
    )
    (tmp_path / "space.yaml").write_text("C: [0.1, 1]")
    chosen = "--estimator=mine.py:model", "--space=space.yaml", "--trials=2", "--encoder", image_encoder
    done = command("study.tune", photos, *chosen, "--out=b", cwd=tmp_path)
    assert "Provided that the encoder" in done.stdout and not verify(tmp_path / "b", str(photos)).failed
    new = listing(later)
    assert (load(tmp_path / "b").predict(new) == new["label"]).mean() > 0.9


def test_a_gp_takes_images_and_knows_them_again(photos, later, image_encoder, command, tmp_path, fresh_cache):
    def redness(folder):
        table = listing(folder)
        return table.assign(label=[np.array(Image.open(path))[..., 0].mean() for path in table["image"]])

    (old := redness(photos)).to_csv(tmp_path / "t.csv", index=False)
    chosen = "--encoder", image_encoder, "--coverage=0.8", "--kernel=rbf"
    done = command("study.regress", "t.csv", *chosen, "--out=b", cwd=tmp_path)
    assert "Provided that the encoder" in done.stdout
    shutil.rmtree(tmp_path / "cache" / "features")
    assert not verify(tmp_path / "b", str(tmp_path / "t.csv")).failed
    new, model = redness(later), load(tmp_path / "b")
    assert np.abs(model.predict(new) - new["label"]).mean() < 15
    mixed = pd.concat([new, old[::10]])
    assert "Left out 12 rows" in " ".join(audit(model, mixed[["image"]], mixed["label"]).warnings)
    same = GPRegressor(kernel="rbf", coverage=0.8, encoder=image_encoder).fit(old[["image"]], old["label"])
    assert same.predict(new[["image"]]) == pytest.approx(model.predict(new), rel=1e-3)
    assert GPRegressor(kernel="rbf").fit(old[["image"]], old["label"]).predict(new[["image"]]).shape == (40,)
    untrained = GPRegressor(coverage=0.8, max_iter=0)
    first, second = (
        untrained.set_params(encoder=each).fit(old[["image"]], old["label"]).summary_["attempt"]
        for each in ("none", image_encoder)
    )
    assert second == first + 1


def test_a_study_takes_a_folder(run, photos):
    assert run({"prior_epochs": 20}, data=str(photos))["certificate"].item() < 0.5
