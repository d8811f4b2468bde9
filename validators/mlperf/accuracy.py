"""`eval_accuracy` records as PerfKitBenchmarker's `Eval Accuracy` samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..model import Sample, Scalar

# BLEU is logged as a fraction by some implementations and out of 100 by others.
_BLEU_MODELS = ("transformer", "gnmt")
# These log a loss or a distance under the same key, which is no percentage.
_UNSCALED_MODELS = ("gpt", "llama", "deepseek", "flux", "stable_diffusion")


@dataclass(frozen=True, slots=True)
class Evaluation:
    line: int
    ticks: float
    value: Any
    metadata: Mapping[str, Any]


def accuracy_samples(
    evaluations: Sequence[Evaluation], model: str, version: str, ticks_per_second: int
) -> Iterator[Sample]:
    for each in evaluations:
        metadata: dict[str, Scalar] = {
            "epoch": _scalar(each.metadata.get("epoch_num", each.metadata.get("epoch"))),
            "times": (each.ticks - evaluations[0].ticks) / ticks_per_second,
            "version": version,
        }
        metadata |= {
            k: _scalar(each.metadata[k]) for k in ("samples_count", "step_num", "metric") if k in each.metadata
        }
        for metric, score in _scores(each.value):
            value, unit = _scaled(score, model)
            yield Sample(metric, value, unit, metadata, each.ticks / ticks_per_second, each.line)


def _scores(value: Any) -> Iterator[tuple[str, float]]:
    named = {"Eval Accuracy": value}
    if isinstance(value, dict):  # Mask R-CNN scores boxes and masks, in v0.6 one level down
        parts = value["accuracy"] if isinstance(value.get("accuracy"), dict) else value
        named = {"Eval Accuracy": parts.get("BBOX"), "Eval Accuracy SEGM": parts.get("SEGM")}
    for metric, score in named.items():
        try:
            yield metric, float(score)
        except (TypeError, ValueError, OverflowError):
            continue


def _scaled(score: float, model: str) -> tuple[float, str]:
    if model.startswith(_UNSCALED_MODELS):
        return score, ""
    if score > 1 and (model in _BLEU_MODELS or not model):
        return score, "%"
    return score * 100, "%"


def _scalar(value: Any) -> Scalar:
    return value if isinstance(value, Scalar) else str(value)
