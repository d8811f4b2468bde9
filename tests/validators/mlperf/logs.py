"""Small MLPerf logs and rule files, written for the tests."""

import json
from importlib.util import find_spec
from textwrap import dedent

from rocm_accept.validators.mlperf.compliance import check_compliance
from rocm_accept.validators.mlperf.rulesets import open_rules
from tests.rigs.needs import need


def official(name):
    need(find_spec("mlperf_logging"), "the package mlperf-logging")
    return open_rules(name)


def mllog(key, value=None, time=1000, **metadata):
    record = {"time_ms": time, "event_type": "POINT_IN_TIME", "key": key, "value": value, "metadata": metadata}
    return f":::MLLOG {json.dumps(record)}\n"


def with_value(lines, key, value):
    """The same log, with another value in every record of this key."""
    mark = f'"key": "{key}"'
    assert any(mark in line for line in lines)
    return [
        f":::MLLOG {json.dumps(json.loads(line.partition(':::MLLOG ')[2]) | {'value': value})}\n"
        if mark in line
        else line
        for line in lines
    ]


def own_rules(folder, **files):
    (folder / "training_9.0.0").mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / "training_9.0.0" / f"{name}.yaml").write_text(dedent(text).lstrip("\n"))
    return open_rules("9.0.0", folder)


def complaints(lines, rules, **options):
    """Id, outcome and line of all but the passes."""
    findings = check_compliance(lines, rules, **options).findings
    return [(each.id, each.outcome.value, each.line) for each in findings if each.outcome != "pass"]


def whole_run(benchmark, division, *, settings=(), evaluations=()):
    """A log that satisfies `common.yaml` of the rounds from 1.0 on."""
    where = {"epoch_num": 1, "samples_count": 512}
    submission = {"org": "lab", "platform": "node", "division": division, "status": "onprem", "benchmark": benchmark}
    return [
        *(mllog(f"submission_{name}", value) for name, value in submission.items()),
        mllog("cache_clear", True),
        mllog("init_start"),
        mllog("train_samples", 4096),
        mllog("eval_samples", 512),
        mllog("gradient_accumulation_steps", 1),
        *settings,
        mllog("init_stop", time=2000),
        mllog("run_start", time=3000),
        *(mllog(key, time=4000, **where) for key in ("epoch_start", "epoch_stop", "eval_start", "eval_stop")),
        *evaluations,
        mllog("run_stop", time=9000, status="success"),
    ]


def stable_diffusion(scores=((120.0, 0.1), (85.0, 0.16))):
    """Ruleset 4.0.0. The two scores of each evaluation are on lines of their own."""
    settings = {
        "global_batch_size": 512,
        "opt_name": "adamw",
        "opt_adamw_beta_1": 0.9,
        "opt_adamw_beta_2": 0.999,
        "opt_adamw_epsilon": 1e-8,
        "opt_adamw_weight_decay": 0.01,
        "opt_base_learning_rate": 6.4e-5,
        "opt_learning_rate_warmup_steps": 1000,
    }
    evaluations = [
        mllog("eval_accuracy", score, 5000, metric=metric, samples_count=512_000 * step)
        for step, pair in enumerate(scores, 1)
        for metric, score in zip(("FID", "CLIP"), pair, strict=True)
    ]
    records = [mllog(*setting) for setting in settings.items()]
    return whole_run("stable_diffusion", "closed", settings=records, evaluations=evaluations)


def cosmoflow(error=0.12):
    """Ruleset hpc_3.0.0."""
    settings = {
        "number_of_nodes": 4,
        "accelerators_per_node": 8,
        "global_batch_size": 64,
        "opt_name": "sgd",
        "opt_base_learning_rate": 0.001,
        "opt_learning_rate_warmup_epochs": 4,
        "opt_learning_rate_warmup_factor": 1.0,
        "opt_learning_rate_decay_boundary_epochs": [32, 64],
        "opt_learning_rate_decay_factor": 0.25,
    }
    records = [mllog(*setting) for setting in settings.items()]
    return whole_run("cosmoflow", "closed", settings=records, evaluations=[mllog("eval_error", error, epoch_num=1)])
