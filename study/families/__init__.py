"""Families of models. The names below are public: they are what a family of one's own is made of."""

from study.families.base import Choices, Family
from study.families.metrics import Metric
from study.families.settings import Settings
from study.families.stages import Cost, Job, Output, Stage

__all__ = ["Choices", "Cost", "Family", "Job", "Metric", "Output", "Settings", "Stage"]
