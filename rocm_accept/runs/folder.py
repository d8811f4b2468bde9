"""Where things lie in a run folder."""

from dataclasses import dataclass
from pathlib import Path

from rocm_accept.checksums import text_digest
from rocm_accept.runs.job import Job, folder_name

OUTPUT = "output.log"
COMMAND = "command.json"
STOP = "stop.json"
ENDING = "ending.json"
OUTPUTS = "outputs"
HOST_PLAN = "plan.json"
SURVEY = "survey.json"
BUILD_LOG = "build.log"


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def plan(self) -> Path:
        return self.root / "plan.json"

    @property
    def summary(self) -> Path:
        return self.root / "run.json"

    @property
    def workloads(self) -> Path:
        return self.root / "workloads"

    @property
    def expected(self) -> Path:
        return self.root / "expected"

    @property
    def waivers(self) -> Path:
        return self.root / "waivers.yaml"

    @property
    def host_expectation(self) -> Path:
        return self.root / "host.yaml"

    @property
    def baseline(self) -> Path:
        return self.root / "baseline.json"

    @property
    def hosts(self) -> Path:
        return self.root / "logs" / "hosts"

    def host(self, name: str) -> Path:
        safe = folder_name(name)
        # Two names must not meet in one folder.
        suffix = "" if safe == name else "-" + text_digest(name)[:6]
        return self.hosts / (safe + suffix)

    def job(self, job: Job) -> Path:
        return self.root / "logs" / job.id

    def unfinished_tries(self, job: Job) -> list[Path]:
        """What was left of a job each time that a resumed run started it anew."""
        return sorted(self.job(job).glob("unfinished-*"))

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()
