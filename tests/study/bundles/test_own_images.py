import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from boundlab.models.bundle import Bundle
from study.bundles.predicting import predict
from study.bundles.verify import verify

BLOCK = """
from torch import nn
class Block(nn.Sequential):
    def __init__(self, channels):
        super().__init__(nn.Conv2d(1, channels, 3), nn.BatchNorm2d(channels), nn.ReLU())
"""
NET = """
from torch import nn
from block import Block
print("chatter")
def build(classes):
    return nn.Sequential(Block(6), nn.Flatten(), nn.Linear(6 * 36, classes))
"""


def test_a_users_network_on_images_makes_a_bundle_that_needs_none_of_their_code(command, tmp_path):
    digits, code = load_digits(), tmp_path / "code"
    images, labels = digits.images.astype(np.uint8), digits.target
    np.savez(tmp_path / "train.npz", images=images[:600], labels=labels[:600])
    np.savez(tmp_path / "new.npz", images=images[:50])
    code.mkdir()
    (code / "block.py").write_text(BLOCK)
    (code / "net.py").write_text(NET)
    arguments = ["train.npz", "--out", "b", "--model", "code/net.py:build", "--trials", 2, "--cluster=none"]
    (tmp_path / "runs" / "mlflow.db").mkdir(
        parents=True
    )  # no store can be made here, which must not cost the certificate
    done = command("study.certify", *arguments, cwd=tmp_path)
    printed = " ".join(done.stdout.split())
    assert "Going on without a log" in done.stderr
    assert "of your model" in printed and "pretrained" in printed and "chatter" not in printed
    code.rename(tmp_path / "gone")
    bundle = Bundle.read(tmp_path / "b")
    assert (
        bundle["certificate.json"]["certificate"] < 0.2 and bundle["certificate.json"]["test_error"] is None
    )
    assert not verify(tmp_path / "b", str(tmp_path / "train.npz")).failed
    said = pd.concat(predict(bundle, tmp_path / "new.npz", 0))["prediction"]
    assert (said.to_numpy() == labels[:50]).mean() > 0.8
