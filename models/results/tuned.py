"""The result of tuning a scikit-learn estimator."""

from collections.abc import Mapping, Sequence

from boundlab.models.claims.covering import CoveringJudge
from boundlab.models.claims.judging import Judge
from boundlab.models.results.claims import ClaimsResult
from boundlab.models.results.result import Figure
from boundlab.models.trust import VARIABLE, packages


class TunedResult(ClaimsResult):
    """The winner's claims, beside the scores of its search."""

    @property
    def judge(self) -> Judge:
        return CoveringJudge(**vars(super().judge), coverage=self.coverage_promised)

    @property
    def title(self) -> str:
        return f"A tuned {self.estimator} for {self.target}"

    @property
    def model(self) -> str:
        return " with ".join(filter(None, [self.estimator, _settings(self.best_params)]))

    @property
    def origin(self) -> str:
        return f"It is {self.model}, the best of {self.trials:,} trials on {self.n_prior:,} other rows"

    @property
    def proviso(self) -> str:
        if self.half_width is None:
            return super().proviso
        return f"Each interval is the prediction +/- {self.half_width:,.15g}."

    @property
    def figures(self) -> Sequence[Figure]:
        folds = f"{self.scoring}, over {self.folds} folds of the learning rows"
        scores = [
            ("Score of the defaults", self.default_score, folds),
            (
                "Best score of the search",
                self.best_score,
                "on the same folds; picking it makes it optimistic",
            ),
            ("Its held-out score", self.held_out_score, "before any threshold; no bound"),
            ("Its test score", self.test_score, "on the rows kept aside"),
        ]
        found = [Figure(name, f"{score:.5g}", remark) for name, score, remark in scores if score is not None]
        found += [
            Figure(claim.name, claim.estimate_text, f"on the held-out rows; proved to be {claim.bound_text}")
            for claim in self.proved
            if claim.by is None
        ]
        return [*found, *(each for each in super().figures if each.name != "Error")]

    @property
    def tried(self) -> Sequence[Mapping[str, str]]:
        return [
            {"Score": f"{each['score']:.5g}", "Settings": _settings(each["params"])} for each in self.leaders
        ]

    def hints(self, folder: str, table: str) -> list[str]:
        found = super().hints(folder, table)
        if self.bundle and (types := self.bundle["model.json"]["untrusted"]):
            return [f"Allow:    export {VARIABLE}={','.join(packages(types))}", *found]
        return found


def _settings(params: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in params.items())
