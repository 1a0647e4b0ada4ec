import pytest

from boundlab.models.errors import InputError
from study.config.study_file import Study, built_in_studies, read_study_file


@pytest.fixture
def study(tmp_path):
    def make(text, scale="paper", **overrides):
        (tmp_path / "mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return Study(*read_study_file(str(tmp_path / "mine.yaml")), scale, overrides)

    return make


@pytest.mark.parametrize("name", built_in_studies())
def test_each_built_in_study_has_three_scales_that_shrink(name):
    smoke, laptop, paper = (Study(*read_study_file(name), scale) for scale in ("smoke", "laptop", "paper"))
    counts = [sum(len(study.expand(data)) for data in study.data) for study in (smoke, laptop, paper)]
    assert 0 < counts[0] <= counts[1] <= counts[2]


def test_later_layers_replace_earlier_ones(study):
    text = """
    grid: {lr: [1e-3, 0.001], epochs: 1, width: 1, depth: 1, draws: 1}
    per_data: {a: {epochs: 2, width: 2, depth: 2, draws: 2}}
    cases: [{depth: 4, draws: 4}, {only: [b], depth: 5}]
    scales: {smoke: {grid: {width: 3, depth: 3, draws: 3}}}
    """
    [run] = study(text, "smoke", draws=["5"]).expand("a")
    assert (run.lr, run.epochs, run.width, run.depth, run.draws) == (0.001, 2, 3, 4, 5)
    assert [run.depth for run in study(text).expand("b")] == [4, 5]


def test_runs_that_differ_only_in_settings_without_effect_are_one_run(study):
    runs = study("grid: {prior_objective: [erm, dropout], dropout: [0.1, 0.2], mixup_alpha: [1, 2]}").expand(
        "a"
    )
    assert [(run.prior_objective, run.dropout) for run in runs] == [
        ("erm", 0),
        ("dropout", 0.1),
        ("dropout", 0.2),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_saved_on_windows_is_read(study, encoding):
    assert study("title: é\r\ngrid:\r\n  lr: 0.5\r\n".encode(encoding)).expand("a")[0].lr == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gird: {}", "unknown key 'gird'. Did you mean 'grid'"),
        ("grid: {prior_scal: 1}", "Did you mean 'prior_scale'"),
        ("scales: {smoke: {grid: {dropuot: 0.1}}}", "Did you mean 'dropout'"),
        ("grid: {dropout: [0.1, 1.5]}", "dropout = 1.5 is not allowed: it should be less than 1"),
        ("grid: {lr: .nan}", "lr = nan"),
        ("grid: {lr: yes}", "cannot be true or false"),
        ("grid: {epochs: 1.5}", "epochs = 1.5"),
        ("grid: {lr: []}", "lr has no values"),
        ("grid: {architecture: vgg}", "cnn4, fcn"),
        ("grid: {delta: 0.6, delta_mc: 0.5}", "delta \\+ delta_mc"),
        ("grid: {lr: 1, lr: 2}", "'lr' appears twice"),
        ("grid: [", "not valid YAML"),
        ("grid: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("", "not a study"),
        (b"title: \x01", "not text"),
        ("format: 2", "later Boundlab"),
        ("name: ../up", "will name files"),
        ("family: pnm", "Did you mean 'pnn'"),
        ("cases: [{only: [b]}]", "no case applies"),
        (f"grid: {{seed: {list(range(1001))}, epochs: {list(range(1001))}}}", "the limit is"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_study_is_refused_with_the_cause(study, text, message):
    with pytest.raises(InputError, match=message):
        study(text).expand("a")
