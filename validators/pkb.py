"""Any samples as the JSON lines that PerfKitBenchmarker publishes, for the dashboards that already read those."""

import json
import math
import uuid
from collections.abc import Iterable, Iterator, Mapping

from .model import Sample, Scalar

_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_OID, "rocm-accept")


def pkb_lines(
    samples: Iterable[Sample], *, test: str, run_uri: str = "", owner: str = "", default_timestamp: float = 0.0
) -> Iterator[str]:
    for place, sample in enumerate(samples):
        finite = math.isfinite(sample.value)
        record = {
            "metric": sample.metric,
            # JSON has no NaN, and one such line makes a warehouse refuse the whole file.
            "value": float(sample.value) if finite else None,
            "unit": sample.unit,
            "timestamp": default_timestamp if sample.timestamp is None else sample.timestamp,
            "test": test,
            "product_name": "rocm-accept",
            "official": False,
            "owner": owner,
            "run_uri": run_uri,
            "labels": _labels(sample.metadata if finite else {**sample.metadata, "not_finite": sample.value}),
        }
        # Derived, not random: a log that is exported twice is recognised as the same samples.
        record["sample_uri"] = str(uuid.uuid5(_NAMESPACE, json.dumps([place, record])))
        yield json.dumps(record)


def _labels(metadata: Mapping[str, Scalar]) -> str:
    # The format has no escapes, so a bar in a value would start a label of its own.
    return ",".join(f"|{f'{key}:{value}'.replace('|', '%7C')}|" for key, value in sorted(metadata.items()))
