"""The runs that `boundlab certify` records: its trials, and its certificate. No study file can run these."""

from study.families import Family
from study.families.erm import ERM
from study.families.pnn import PNN


class CertifyTrials(Family):
    metrics = (*PNN.metrics, *(m for m in ERM.metrics if m.name.startswith("validation")))
