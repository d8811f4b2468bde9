"""Our verdicts against those of the `mlperf-logging` package, run on the same files."""

import csv
import functools
import json
import logging
import random
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from rocm_accept.validators.mlperf.compliance import check_compliance
from tests.validators.mlperf.logs import cosmoflow, mllog, official, stable_diffusion, whole_run

MUTATIONS_OF_EACH_LOG = 120
ODD_VALUES = [None, True, "", "open", "closed", "bert", "sgd", "lars", "ssd", [], [1, 2], {}, 0, -1, 1e9, float("nan")]


@functools.cache
def rule_document(path):
    return yaml.load(Path(path).read_text(), yaml.CBaseLoader)


@pytest.fixture
def oracle(monkeypatch):
    official("2.0.0")
    from mlperf_logging.compliance_checker import mlp_compliance

    # It would spend most of its time parsing the same few rule files again.
    cached = SimpleNamespace(BaseLoader=None, load=lambda file, Loader: rule_document(file.name))
    monkeypatch.setattr(mlp_compliance, "yaml", cached)

    def ask(path, rules, werror=False):
        """Whether the log passes, and the keys that it fails on (None after a crash)."""
        mlp_compliance.enqueued_configs.clear()
        checker = mlp_compliance.make_checker(*rules.name.split("_"), False, werror)
        try:
            return checker.check_file(path, rules.start), set(checker.overwritable)
        except Exception:
            return False, None

    logging.disable()
    yield ask
    logging.disable(logging.NOTSET)


def agreed_verdict(oracle, path, rules, werror=False):
    passed, failing_keys = oracle(path, rules, werror)
    with path.open() as lines:
        ours = check_compliance(lines, rules, werror=werror)
    assert ours.passed == passed, [each for each in ours.findings if each.blocks]
    if failing_keys is not None and not any(each.id == "mlperf.no-records" for each in ours.findings):
        # It reports targets, alternatives, END and malformed lines under no key.
        keyed = [
            each.id.split(".", 2)[2]
            for each in ours.findings
            if each.blocks and re.match(r"mlperf\.(check|missing|conflict|repeated)\.", each.id)
            if "AT_LEAST_ONE_OR" not in each.expected and each.id != "mlperf.check.end"
        ]
        assert set(keyed) == failing_keys
    return passed


def manifest(shared):
    with (shared / "samples/mlperf/MANIFEST.tsv").open() as file:
        return [row | {"path": shared / "samples/mlperf" / row["file"]} for row in csv.DictReader(file, delimiter="\t")]


def test_real_logs(shared, oracle):
    rows = manifest(shared)
    assert len(rows) == 10
    for row in rows:
        rules = official(row["ruleset"])
        assert agreed_verdict(oracle, row["path"], rules) == (row["exit"] == "0")
        assert agreed_verdict(oracle, row["path"], rules, werror=True) == (row["exit_werror"] == "0")
        chain = check_compliance(row["path"].read_text().split("\n"), rules).rule_files
        assert [Path(name).name for name in chain] == row["configs"].split()
    assert agreed_verdict(oracle, shared / "samples/perfkit/mlperf_output_v1.0.txt", official("1.0.0"))
    assert not agreed_verdict(oracle, shared / "samples/perfkit/mlperf_output_v0.6.0.txt", official("0.6.0"))


def changed(value, chance):
    if isinstance(value, int | float) and chance.random() < 0.6:
        return chance.choice([value * 2, value / 2, value + 1, -value, value * 1.01, str(value)])
    if isinstance(value, dict) and value and chance.random() < 0.8:
        name = chance.choice([name for name in value if name not in ("file", "lineno")] or list(value))
        rest = {key: each for key, each in value.items() if key != name}
        return rest if chance.random() < 0.3 else rest | {name: changed(value[name], chance)}
    return chance.choice(ODD_VALUES)


def edited(line, chance):
    start = line.find("{", line.rfind(":::MLL"))
    try:
        record = json.loads(line[start:])
    except ValueError:
        return line
    field = chance.choice(["value"] * 6 + ["metadata"] * 3 + ["time_ms", "key"])
    if chance.random() < 0.05:
        record.pop(field, None)
    else:
        record[field] = changed(record.get(field), chance)
    return f"{line[:start]}{json.dumps(record)}\n"


def mutated(original, chance):
    lines = list(original)
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        # A key first, then one of its lines: else the few keys that repeat would take nearly every mutation.
        places = {}
        for place, line in enumerate(lines):
            if key := re.search(r'"key": "(\w+)"|:::MLL \S+ (\w+)', line):
                places.setdefault(key[1] or key[2], []).append(place)
        same_key = chance.choice(list(places.values()))
        at, elsewhere = chance.choice(same_key), chance.randrange(len(lines))
        match chance.choice(["edit"] * 5 + ["drop", "drop key", "double", "rival", "move", "move", "swap", "cut"]):
            case "edit":
                lines[at] = edited(lines[at], chance)
            case "drop":
                del lines[at]
            case "drop key":
                lines = [line for place, line in enumerate(lines) if place not in same_key]
            case "double":
                lines.insert(chance.choice([at, elsewhere]), lines[at])
            case "rival":
                lines.insert(chance.choice([at, at + 1]), edited(lines[at], chance))
            case "move":
                lines.insert(elsewhere, lines.pop(at))
            case "swap":
                lines[at], lines[elsewhere] = lines[elsewhere], lines[at]
            case "cut":
                lines[at] = lines[at][: chance.randrange(len(lines[at]))] + chance.choice(["", "\n"])
    return lines


def flips_among_mutations(oracle, path, name, original, rules):
    path.write_text("".join(original))
    before = {werror: agreed_verdict(oracle, path, rules, werror) for werror in (False, True)}
    flips = 0
    for seed in range(MUTATIONS_OF_EACH_LOG):
        path.write_text("".join(mutated(original, random.Random(f"{name}/{seed}"))))
        werror = seed % 4 == 0
        flips += agreed_verdict(oracle, path, rules, werror) != before[werror]
    return flips


@pytest.mark.slow
def test_mutations_of_real_logs(shared, oracle, tmp_path):
    rows, flips = manifest(shared), 0
    for row in rows:
        lines = row["path"].read_text().splitlines(keepends=True)
        flips += flips_among_mutations(oracle, tmp_path / "log", row["file"], lines, official(row["ruleset"]))
    print(f"{len(rows) * MUTATIONS_OF_EACH_LOG} mutations, {flips} flip the verdict")
    assert len(rows) * MUTATIONS_OF_EACH_LOG >= 1000
    assert flips >= 300


@pytest.mark.parametrize(("ruleset", "lines"), [("4.0.0", stable_diffusion()), ("hpc_3.0.0", cosmoflow())])
def test_mutations_of_stable_diffusion_and_hpc(oracle, tmp_path, ruleset, lines):
    assert check_compliance(lines, official(ruleset)).passed
    assert flips_among_mutations(oracle, tmp_path / "log", ruleset, lines, official(ruleset)) >= 30


def guessed_settings(rules, name, chance):
    """A record for each key of a rule file, with a value that its rule mentions."""
    for key, rule in rules.load(name).keys.items():
        constants = [each for check in rule.checks for each in check.code.co_consts if isinstance(each, int | float)]
        yield mllog(key, chance.choice([*constants, 256]), 5000, epoch_num=1, samples_count=512, tensor="fc")


@pytest.mark.slow
def test_every_benchmark_of_every_round_fails_on_the_same_keys(oracle, tmp_path):
    path, compared = tmp_path / "log", 0
    for folder in sorted(file.parent for file in official("2.0.0").root.glob("*/closed_common.yaml")):
        rules = official(folder.name)
        for benchmark in rules.benchmarks():
            for division in ("open", "closed"):
                name = f"{rules.name}/{division}_{benchmark}.yaml"
                for seed in range(3 if rules.load(name) else 0):
                    settings = guessed_settings(rules, name, random.Random(seed))
                    path.write_text("".join(whole_run(benchmark, division, evaluations=settings)))
                    agreed_verdict(oracle, path, rules)
                    compared += oracle(path, rules)[1] is not None
    print(f"{compared} logs compared key by key")
    assert compared >= 400
