"""A Gaussian process's fit in plain words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from boundlab.bounds.promise import lower_text, upper_text
from boundlab.models.bundle import CALIBRATION
from boundlab.models.claims import About, Claim, Measure
from boundlab.models.claims.covering import Covering
from boundlab.models.claims.measure import Side
from boundlab.models.results.charts import Bar, Bars, Chart, Scatter
from boundlab.models.results.result import Figure, Result

_TEST_ROWS = {
    "distinct": "They share no input with the training rows.",
    "groups": "They are whole groups of {column!r}.",
    "back-test": "They are the latest.",
}


class Likelihood(Measure):
    """It is about the training rows, and is computed and not sampled."""

    title, sides, is_share = "Log marginal likelihood", ("lower", "upper"), False
    wording = "its log marginal likelihood lies {bound} nats"

    def show(self, value: float, side: Side | None = None) -> str:
        return {"lower": lower_text, "upper": upper_text}[side](value, 2) if side else f"{value:.2f}"


class RegressionResult(Result):
    """A fit, its brackets, and any coverage and claims."""

    verifier = "boundlab.models.verifying.regression:verify"

    @property
    def title(self) -> str:
        return f"A Gaussian process for {self.target}"

    @property
    def proved(self) -> Sequence[Claim]:
        about, terms = About(self.target, self.sampling), self.options.terms(None)
        claims = [Claim.from_json(each, terms, about) for each in self.summary.get("claims", [])]
        if not self.summary.get("coverage_promised"):
            return claims
        held = {} if self.bundle is None else self.bundle[CALIBRATION]
        covering = Covering(self.coverage_promised, self.summary.get("delta", 1 - self.confidence))
        coverage = covering.claim(self.interval_factor, held.get("misses"), held.get("groups"))
        counts = {"rows": self.n_calibration, "groups": self.summary.get("n_calibration_groups")}
        return [replace(coverage, about=about, **counts), *claims]

    @property
    def brackets(self) -> Sequence[Claim]:
        """The bracket that always holds and, if it is proved, the tight one."""
        ends = [(self.lml_lower, self.lml_upper, 0.0, self.method)]
        if self.summary.get("lml_tight_steps", 0) >= 2:
            ends.append((self.lml_tight_lower, self.lml_tight_upper, self.lml_tight_delta, "random probes"))
        return [Claim(Likelihood(), *each, estimate=self.lml_exact, rows=self.n_train) for each in ends]

    @property
    def promise(self) -> str:
        if not self.proved:
            return self._fitted()
        if self.summary.get("claims"):
            return super().promise
        return f"{self.opening}, {self.proved[0].clause}.{self._typical()}"

    @property
    def sentences(self) -> Sequence[str]:
        if not self.summary.get("claims"):
            return []
        first, *others = super().sentences
        return [first + self._typical(), *others]

    @property
    def findings(self) -> Sequence[str]:
        if not self.proved:
            return [self._bracketed()]
        groups = f" of {count:,} groups" if (count := self.proved[0].groups) else ""
        said = [limit.sentence for limit in self.limits if limit.met]
        if factor := self.summary.get("interval_factor"):
            said.append(f"Each interval is the prediction +/- {upper_text(factor)} std.")
        said.append(f"We measured that on {self.n_calibration:,} rows{groups} that the model never saw.")
        return [" ".join(said), self._fitted(), self._bracketed()]

    @property
    def assumptions(self) -> Sequence[str]:
        found = [*super().assumptions] if self.proved else []
        if self.summary.get("coverage_promised"):
            found.append("The coverage is about all rows together, not each kind of row.")
        else:
            found += [
                "Each prediction comes with a std, noise included. If the model is right, 95% of true values "
                "lie within 1.96 std of it.",
                *self._tested(),
            ]
        if self.sampling.period:
            found.append(
                "The model has not learnt from the latest rows. To forecast from them, hold none out."
            )
        return found

    @property
    def figures(self) -> Sequence[Figure]:
        tested = {"rows": self.n_test, "model": self.target_rmse, "mean": self.baseline_rmse}
        errors = self.summary.get("errors") or tested
        names = {
            "model": ("Root mean squared error", f"on {errors['rows']:,} rows that it did not learn from"),
            "boosting": ("  of boosted trees", "scikit-learn's, at their defaults"),
            "mean": ("  of the mean", "for always answering the mean"),
        }
        known = [key for key in names if errors.get(key) is not None]
        return [Figure(names[key][0], _number(errors[key]), names[key][1]) for key in known]

    @property
    def model(self) -> str:
        return f"A Gaussian process, fitted by the {self.method} method to {self.n_train:,} rows"

    @property
    def charts(self) -> Sequence[Chart]:
        found, errors = [*super().charts, *self._fit_charts()], self.summary.get("errors") or {}
        sizes = {
            "A typical interval": self.summary.get("typical_half_width"),
            "Its root mean squared error": errors.get("model"),
            "That of always answering the mean": errors.get("mean"),
        }
        if bars := [Bar(name, f"+/- {_number(size)}", -size, size) for name, size in sizes.items() if size]:
            caption = "Each bar reaches to both sides of a prediction. These are estimates, not bounds."
            found.append(Bars.of(f"How near it comes, in the units of {self.target!r}", caption, bars))
        bars = []
        for each in self.brackets:
            chance = f"But for a chance of {each.delta:g}" if each.delta else "Always"
            bars.append(Bar(chance, each.bound_text, *each.proved, each.estimate))
        caption = "This says how well it explains its own rows. The bar is proved, and a dot is exact."
        return [*found, Bars.of("Log marginal likelihood, in nats", caption, bars, margin=1)]

    @property
    def tried(self) -> Sequence[Mapping[str, str]]:
        return [
            {
                "Kernel": each["kernel"],
                "Score on a sample": "failed" if each["lower"] is None else lower_text(each["lower"], 2),
                "Chosen": "" if place else "yes",
            }
            for place, each in enumerate(self.summary.get("kernels_tried") or [])
        ]

    def hints(self, folder: str, table: str) -> list[str]:
        shared = "The bundle holds the training rows, so share it only where you would share those."
        return [*super().hints(folder, table), shared]

    def _fit_charts(self) -> list[Scatter]:
        if not (sketch := self.summary.get("sketch")):
            return []
        dots = list(zip(sketch["x"], sketch["y"], strict=True))
        if sketch["input"] is None:
            rows = "never saw" if sketch["held_out"] else "learnt from, which flatter it"
            caption = f"The dots are {len(dots)} rows that the model {rows}. On the line it is right."
            line = [(end, end) for end in (min(sketch["x"]), max(sketch["x"]))]
            names = "Prediction", f"True {self.target}"
            return [Scatter("True against predicted values", caption, names, dots, line)]
        grid = np.linspace(dots[0][0], dots[-1][0], len(sketch["mean"])).tolist()
        line, lower, upper = (list(zip(grid, sketch[key], strict=True)) for key in ("mean", "lower", "upper"))
        band = "its interval" if self.summary.get("interval_factor") else "1.96 std to either side"
        caption = f"The line is the prediction, and the band {band}. The dots are {len(dots)} of the rows."
        return [Scatter("The fit", caption, (sketch["input"], self.target), dots, line, lower + upper[::-1])]

    def _typical(self) -> str:
        width = self.summary.get("typical_half_width")
        return f" That is typically the prediction +/- {_number(width)}." if width else ""

    def _fitted(self) -> str:
        said = [
            f"Fitted a Gaussian process for {self.target!r} to {self.n_train:,} rows,",
            f"by the {self.method} method.",
        ]
        if words := self.summary.get("kernel_words"):
            said.append(f"It found {words}.")
        if self.summary.get("components"):
            said.append("It uses the principal components of the numbers, which nearly copy each other.")
        said.append(
            f"It puts the noise in {self.target!r} at a standard deviation of {_number(self.noise_std)}."
        )
        if (widening := self.summary.get("widening", 1)) > 1:
            said.append(
                f"That and every std are widened by {widening**0.5 - 1:.0%}, to allow for so few rows."
            )
        return " ".join(said)

    def _bracketed(self) -> str:
        sure, *tight = self.brackets
        said = [f"On the standardised target, {sure.clause}."]
        said += [f"But for a chance of {each.delta:g}, it lies {each.bound_text}." for each in tight]
        if sure.estimate is not None:
            said.append(f"Its exact value is {sure.estimate:.2f}.")
        if self.summary.get("lml_estimate") is not None:
            said.append(f"The iterative estimate, which is no bound, is {self.lml_estimate:.2f}.")
        said.append(
            "That says how well the model explains its own rows, and promises nothing about new ones."
        )
        return " ".join(said)

    def _tested(self) -> list[str]:
        if not self.n_test:
            return ["--test-fraction 0.2 would test that, and --coverage 0.95 would make it a promise."]
        sampling = self.sampling
        said = [
            f"Of the {self.n_test:,} rows kept aside, {self.coverage:.1%} did, in intervals that were +/- "
            f"{_number(self.interval_width / 2)} on average."
        ]
        if sampling.reading != "independent":
            said.append(_TEST_ROWS[sampling.reading].format(column=sampling.column))
        if sampling.why and not self.proved:
            said.append(f"The rows do not look independent: {sampling.why}.")
        return said


def _number(value: float) -> str:
    return format(value, ".3g" if value < 999 else ",.0f")
