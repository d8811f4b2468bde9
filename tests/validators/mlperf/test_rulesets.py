import subprocess
import sys

import pytest

from rocm_accept.validators.mlperf import rulesets
from rocm_accept.validators.model import InputError
from tests.validators.mlperf.logs import official


def test_every_valid_rule_file_of_the_package_loads():
    rules, refused = official("2.0.0"), {}
    names = [str(path.relative_to(rules.root)) for path in rules.root.glob("*/*.yaml")]
    for name in names:
        try:
            assert rules.load(name).keys
        except InputError as error:
            refused[name] = str(error)
    assert len(names) >= 320
    assert set(refused) <= {"training_0.7.0_warn/bert.yaml"}
    assert all("not valid YAML" in message for message in refused.values())


@pytest.mark.parametrize(
    ("typed", "start"),
    [
        ("2.0.0", "training_2.0.0/common.yaml"),
        (" v2.0 ", "training_2.0.0/common.yaml"),
        ("training_4.1.0", "training_4.1.0/common.yaml"),
        ("HPC-3.0", "hpc_3.0.0/common.yaml"),
        ("0.6.0/minigo.yaml", "training_0.6.0/minigo.yaml"),
    ],
)
def test_ways_to_name_a_rule_set(typed, start):
    assert official(typed).start == start


@pytest.mark.parametrize("typed", ["0.5.0", "hpc_4.0.0", "latest", ""])
def test_an_unknown_rule_set_lists_the_known(typed):
    with pytest.raises(InputError, match=r"Choose from: hpc_1\.0\.0, .* 2\.0\.0, "):
        official(typed)


@pytest.mark.parametrize("depth", range(4))
def test_any_folder_on_the_way_to_the_rules_will_do(tmp_path, depth):
    start = tmp_path / "mlperf_logging/compliance_checker/training_9.0.0/common.yaml"
    start.parent.mkdir(parents=True)
    start.write_text("- KEY: {NAME: a}")
    assert rulesets.open_rules("9.0", start.parents[depth]).root == start.parents[1]


def test_a_folder_with_no_rules(tmp_path):
    with pytest.raises(InputError, match="is not a folder"):
        rulesets.open_rules("2.0.0", tmp_path / "absent")
    with pytest.raises(InputError, match="holds no MLPerf rule set"):
        rulesets.open_rules("2.0.0", tmp_path)
    (tmp_path / "training_2.0.0").mkdir()
    with pytest.raises(InputError, match=r"no rule file training_2\.0\.0/common\.yaml"):
        rulesets.open_rules("2.0.0", tmp_path)


def test_without_the_package_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setattr(rulesets, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install mlperf-logging"):
        rulesets.open_rules("2.0.0")


def test_none_of_the_packages_code_is_run():
    official("2.0.0")
    program = (
        "import sys; from rocm_accept.validators.mlperf.rulesets import open_rules; open_rules('2.0.0');"
        "sys.exit(bool({'mlperf_logging', 'pandas', 'numpy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
