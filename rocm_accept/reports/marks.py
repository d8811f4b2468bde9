"""The pass marks that applied to a job, so that a report can draw them."""

from collections.abc import Mapping

from rocm_accept.comparison.environment import tested_gpus
from rocm_accept.runs.results import HostResult, JobResult, RunResult
from rocm_accept.validators.expectations import Check
from rocm_accept.validators.model import Scalar


def marks(
    result: RunResult, host: HostResult, job: JobResult, metric: str, metadata: Mapping[str, Scalar] | None = None
) -> list[Check]:
    expectation = result.expectations.get(job.job.workload)
    if expectation is None or host.plan.stack is None:
        return []
    context: dict[str, Scalar] = {"stack": job.job.stack, "family": host.plan.stack.family}
    context["driver"] = host.machine.driver
    if gpu := next((gpu for gpu in tested_gpus(host) if gpu.id in job.job.gpus), None):
        context |= {"gfx": gpu.gfx, "gpu_model": gpu.model, "gpu_count": len(job.job.gpus)}
    return expectation.marks(metric, {**job.facts, **job.job.parameters, **context}, metadata)
