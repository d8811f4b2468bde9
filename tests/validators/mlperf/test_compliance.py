import pytest

from rocm_accept.validators.mlperf.compliance import check_compliance
from tests.validators.mlperf.logs import (
    complaints,
    cosmoflow,
    mllog,
    official,
    own_rules,
    stable_diffusion,
    whole_run,
    with_value,
)


@pytest.fixture
def maskrcnn(shared):
    path = shared / "samples/mlperf/v2.0_nvidia_2xa30_maskrcnn_gbs8_lr0.01.trimmed.txt"
    return path.read_text().splitlines(keepends=True)


def line_of(lines, key):
    return next(number for number, line in enumerate(lines, 1) if f'"key": "{key}"' in line)


def failures(lines, rules):
    return [each for each in check_compliance(lines, rules, file="run.txt").findings if each.blocks]


@pytest.mark.parametrize(
    ("batch", "rate", "passes"),
    [(8, 0.01, True), (8, 0.12, True), (8, 0.24, True), (8, 0.03, False), (15, 0.01, True), (16, 0.01, False)],
)
def test_small_batch_learning_rates_of_mask_rcnn(maskrcnn, batch, rate, passes):
    lines = with_value(with_value(maskrcnn, "global_batch_size", batch), "opt_base_learning_rate", rate)
    assert check_compliance(lines, official("2.0.0")).passed == passes


def test_a_failure_gives_the_files_line_the_rule_the_value_and_the_state(maskrcnn):
    lines = ["noise\n"] * 5 + with_value(maskrcnn, "opt_base_learning_rate", 0.03)
    [finding] = failures(lines, official("2.0.0"))
    assert (finding.id, finding.file) == ("mlperf.check.opt_base_learning_rate", "run.txt")
    assert finding.line == line_of(lines, "opt_base_learning_rate")
    assert finding.observed == "value 0.03; s['global_batch_size'] = 8"
    assert finding.expected.startswith("is_integer(v['value'] / 0.02) or")
    assert "training_2.0.0/closed_maskrcnn.yaml:" in finding.expected


def test_a_list_of_tensors_is_told_by_its_difference(maskrcnn):
    [finding] = failures([line.replace("RPNHead_cls", "RPNHead_x") for line in maskrcnn], official("2.0.0"))
    assert finding.observed == "1 missing: ['RPNHead_cls']; 1 unexpected or repeated: ['RPNHead_x']"


@pytest.mark.parametrize("rate", [0, -0.02, 1e-8])
def test_an_absurd_learning_rate_passes_with_a_warning_even_under_werror(maskrcnn, rate):
    lines = with_value(maskrcnn, "opt_base_learning_rate", rate)
    warning = ("mlperf.suspect.learning-rate", "warning", line_of(lines, "opt_base_learning_rate"))
    assert complaints(lines, official("2.0.0"), werror=True) == [warning]


def test_an_aborted_run_passes_with_a_warning(maskrcnn):
    lines = [line.replace('"success"', '"aborted"') for line in maskrcnn]
    warning = ("mlperf.suspect.status", "warning", line_of(lines, "run_stop"))
    assert complaints(lines, official("2.0.0"), werror=True) == [warning]


def test_other_absurdities(tmp_path):
    lines = [
        mllog("global_batch_size", 2.5),
        mllog("run_start", time=5000),
        mllog("eval_accuracy", {"BBOX": float("nan")}),
        mllog("run_stop", time=4000),
    ]
    assert complaints(lines, own_rules(tmp_path, common="- KEY: {NAME: run_stop}")) == [
        ("mlperf.suspect.batch-size", "warning", 1),
        ("mlperf.suspect.accuracy", "warning", 3),
        ("mlperf.suspect.duration", "warning", 4),
    ]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"time_ms": 1, "key": "a", "value": 1}', "no field 'metadata'"),
        ("[1, 2]", "not a JSON object"),
        ('{"time_ms": 1, "ke', "not JSON"),
        ('{"time_ms": null, "key": "a", "value": 1, "metadata": {}}', "NoneType"),
        ('{"time_ms": 1, "key": "a", "value": 1, "metadata": {}} Epoch 3', "text follows"),
        pytest.param("[" * 100_000, "recursion", id="deep"),
    ],
)
def test_a_malformed_line_is_a_finding(text, reason):
    [finding] = failures(["noise\n", f":::MLLOG {text}\n", *cosmoflow()], official("hpc_3.0.0"))
    assert (finding.id, finding.line) == ("mlperf.malformed", 2)
    assert reason in finding.summary


@pytest.mark.parametrize("benchmark", ["alexnet", "common", "x/../../../README", "a\0b", "a" * 5000, None, ["x"]])
def test_an_unknown_benchmark_names_the_known_ones(benchmark):
    found = {each.id: each for each in failures(whole_run(benchmark, "closed"), official("2.0.0"))}
    assert found["mlperf.unknown-benchmark"].line == 5
    assert "maskrcnn, minigo" in found["mlperf.unknown-benchmark"].expected


def test_an_unknown_division_ends_the_chain():
    lines = with_value(cosmoflow(), "submission_division", "ajar")
    assert {each.id for each in failures(lines, official("hpc_3.0.0"))} == {
        "mlperf.check.submission_division",
        "mlperf.chain",
    }


@pytest.mark.parametrize(
    ("lines", "ruleset", "hint"),
    [
        ([], "2.0.0", "UTF-8"),
        ([':::MLL 1.5 run_start: {"value": null}'], "2.0.0", "MLPerf 0.6.0"),
        ([mllog("run_start")], "0.6.0", "0.7.0 and later"),
        ([":::MLPv0.5.0 resnet 1.5 (a.py:1) run_start"], "0.6.0", "0.5.0"),
    ],
)
def test_a_log_of_another_round_or_of_none_gets_one_finding(lines, ruleset, hint):
    [finding] = check_compliance(lines, official(ruleset)).findings
    assert (finding.id, finding.outcome) == ("mlperf.no-records", "fail")
    assert hint in finding.next_step


def test_prefixes_and_windows_line_ends_change_nothing():
    lines = [f" 12: 2024-05-01T10:00:00Z {line.rstrip()}\r\n" for line in cosmoflow()]
    result = check_compliance(lines, official("hpc_3.0.0"))
    assert (result.passed, result.benchmark, result.division) == (True, "cosmoflow", "closed")
    assert [each.id for each in result.findings] == [
        "mlperf.rules.common",
        "mlperf.rules.closed_common",
        "mlperf.rules.closed_cosmoflow",
    ]


def test_hpc_target():
    assert complaints(cosmoflow(0.2), official("hpc_3.0.0")) == [("mlperf.target.eval_error", "fail", 26)]


def test_stable_diffusion_needs_both_scores_in_one_evaluation():
    rules = official("4.0.0")
    assert complaints(stable_diffusion(), rules) == []
    [finding] = failures(stable_diffusion([(85.0, 0.1), (120.0, 0.16)]), rules)
    assert (finding.id, finding.line) == ("mlperf.target.aggregated_eval_accuracy", 27)
    [finding] = failures(stable_diffusion([(85.0, 0.16)]), rules)
    assert finding.id == "mlperf.missing.aggregated_eval_accuracy"


def test_every_failure_of_a_key_is_reported(tmp_path):
    rules = own_rules(tmp_path, common="""- KEY: {NAME: a, CHECK: "v['value'] > 0", FIRST_CHECK: "ll.lineno == 0"}""")
    lines = [mllog("a", -1), "noise", mllog("a", 1), mllog("a", 0), mllog("a", "text")]
    assert complaints(lines, rules) == [("mlperf.check.a", "fail", line) for line in (1, 4, 5)]
    assert complaints([mllog("b"), mllog("a", 1), mllog("a", 1)], rules) == [("mlperf.check.a", "fail", 2)]


@pytest.mark.parametrize(
    ("requirement", "values", "expected"),
    [
        ("EXACTLY_ONE", [], [("mlperf.missing.a", "fail", None)]),
        ("EXACTLY_ONE", [1], []),
        ("EXACTLY_ONE", [1, 1, 1], [("mlperf.repeated.a", "warning", 2)]),
        ("EXACTLY_ONE", [1, 1, 2, 1], [("mlperf.conflict.a", "fail", 3)]),
        ("AT_LEAST_ONE", [], [("mlperf.missing.a", "fail", None)]),
        ("AT_LEAST_ONE", [1, 2], []),
        ("AT_LEAST(3)", [1, 2], [("mlperf.missing.a", "fail", None)]),
        ("AT_LEAST(3)", [1, 2, 3], []),
        ("AT_LEAST_ONE_OR(b, c)", [], []),
        ("AT_LEAST_ONE_OR(b)", [], [("mlperf.missing.a", "fail", None)]),
        ("OPTIONAL", [], []),
    ],
)
def test_requirements(tmp_path, requirement, values, expected):
    text = f"- KEY: {{NAME: a, REQ: '{requirement}'}}\n- KEY: {{NAME: b}}\n- KEY: {{NAME: c}}"
    lines = [*(mllog("a", value) for value in values), mllog("c")]
    assert complaints(lines, own_rules(tmp_path, common=text)) == expected


def test_werror_fails_a_repeat(tmp_path):
    rules = own_rules(tmp_path, common="- KEY: {NAME: a, REQ: EXACTLY_ONE}")
    assert complaints([mllog("a", 1)] * 2, rules, werror=True) == [("mlperf.repeated.a", "fail", 2)]


def test_state_runs_from_begin_through_pre_and_post_to_end(tmp_path):
    text = """
    - BEGIN: {CODE: "s.update({'seen': 0, 'sum': 0})"}
    - KEY: {NAME: a, PRE: "s['seen'] += 1", CHECK: "v['value'] == s['seen']", POST: "s['sum'] += v['value']"}
    - END: {PRE: "total = s['sum']; print('sum', total)", CHECK: "total == 3"}
    """
    rules = own_rules(tmp_path, common=text)
    [finding] = check_compliance([mllog("a", 1), mllog("a", 2)], rules).findings
    assert (finding.outcome, finding.observed) == ("pass", "2 records checked; sum 3")
    assert complaints([mllog("a", 3)], rules) == [("mlperf.check.a", "fail", 1)]
    assert complaints([mllog("a", 1)], rules) == [("mlperf.check.end", "fail", None)]


def test_a_failure_that_a_later_file_erases_is_a_warning(tmp_path):
    first = """
    - BEGIN: {CODE: "enqueue_config('training_9.0.0/later.yaml')"}
    - KEY: {NAME: a, CHECK: "v['value'] > 5", ATLEAST_ONE_CHECK: "v['value'] > 0"}
    """
    rules = own_rules(tmp_path, common=first, later="- KEY: {NAME: a}")
    result = check_compliance([mllog("a", 1)], rules, werror=True)
    assert result.passed
    assert (result.findings[-1].id, result.findings[-1].line) == ("mlperf.erased.a", 1)
    assert "training_9.0.0/later.yaml" in result.findings[-1].cause
    assert ("mlperf.target.a", "fail", 1) in complaints([mllog("a", 0)], rules)


def test_a_chain_stays_inside_the_rules_folder(tmp_path):
    (tmp_path / "outside.yaml").write_text("- KEY: {NAME: a}")
    (tmp_path / "rules").mkdir()
    rules = own_rules(tmp_path / "rules", common="""- KEY: {NAME: a, POST: "enqueue_config(v['value'])"}""")
    for name in ("../outside.yaml", str(tmp_path / "outside.yaml"), "training_9.0.0/common.yaml"):
        assert complaints([mllog("a", name)], rules) == [("mlperf.chain", "fail", None)]
