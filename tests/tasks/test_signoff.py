"""Sign-offs of real runs, on a made-up machine."""

import re
import shlex
import shutil

import pytest

from tests.rigs.site import scoring


def test_an_earlier_pass_does_not_clear_a_fault_found_on_resuming(site, gpu_machine, cli):
    site.add("one", f"test -e {site.root}/ready || exit 127\n" + scoring())
    unfinished = site.verify(stack="gpu")
    (site.root / "ready").touch()
    assert site.verify(stack="gpu").verdict == "ACCEPTED"
    gpu_machine.set_errors(gpu_machine.first, ue=3)
    assert site.resume(unfinished.folder).verdict == "REJECTED"
    called = cli("report", ".", "--out", "signed")
    assert (called.code, "host.ecc-uncorrected" in called.out) == (1, True)


def test_a_regression_is_cleared_only_against_the_baseline_and_tolerance_of_that_run(site, gpu_machine, cli):
    def verify(speed, *flags):
        (site.root / "speed").write_text(str(speed))
        return site.verify("--repeat", 3, *flags, stack="gpu")

    value = f"$(( $(cat {site.root}/speed) + {{{{ seed }}}} ))"
    site.add("one", scoring(midway=f"""echo '{{"metric": "speed", "unit": "images/s", "value": '{value}'}}'"""))
    old = verify(1000)
    slow = verify(700, "--baseline", old.folder)
    assert slow.verdict == "REJECTED"
    assert verify(700, "--baseline", slow.folder).verdict == "ACCEPTED"
    assert verify(700, "--baseline", old.folder, "--tolerance", "50%").verdict == "ACCEPTED"
    assert cli("report", ".", "--out", "slow").code == 1
    verify(1000)
    assert cli("report", ".", "--out", "repaired").code == 0


def test_a_failure_in_one_of_three_needs_three_passes_and_the_advised_command_gives_them(site, gpu_machine, cli):
    site.add("one", scoring(f"$([ {{{{ seed }}}} = 3 ] && [ ! -e {site.root}/repaired ] && echo 0.1 || echo 0.95)"))
    assert site.verify("--repeat", 3, stack="gpu").verdict == "REJECTED"
    assert site.verify(stack="gpu").verdict == "ACCEPTED"
    called = cli("report", ".", "--out", "once")
    assert called.code == 1
    (site.root / "repaired").touch()
    assert cli(*shlex.split(re.search("Run again +rocm-accept (.*)", called.out)[1])).code == 0
    assert cli("report", ".", "--out", "thrice").code == 0


def test_a_run_inside_a_run_counts(site, gpu_machine, cli):
    site.add("one", scoring(f"$(cat {site.root}/score)"))
    (site.root / "score").write_text("0.95")
    assert cli("verify", "--stack", "gpu", "--out", "runs").code == 0
    (site.root / "score").write_text("0.5")
    assert cli("verify", "--stack", "gpu").code == 1
    assert cli("report", "runs", "--hosts", "gpu01", "--out", "signed").code == 1


@pytest.mark.parametrize(("target", "code"), [("unmounted/tuesday", 2), ("runs/deleted", 0)])
def test_a_link_to_a_run_that_is_out_of_reach_stops_it(site, gpu_machine, cli, target, code):
    site.add("one", scoring())
    cli("verify", "--stack", "gpu")
    (site.root / "runs/link").symlink_to(site.root / target)
    called = cli("report", "runs", "--out", "signed")
    assert (called.code, "links to something that is missing" in called.err) == (code, code == 2)


def test_marks_need_fit_only_some_of_the_runs(site, gpu_machine, cli):
    site.add("one", scoring())
    site.verify(stack="gpu")
    site.add("two", scoring(0.8))
    assert site.verify(stack="gpu").verdict == "REJECTED"
    marks = {"checks": [{"id": "score", "metric": "score", "above": 0.7}]}
    assert cli("report", ".", "--out", "a", "--expect", site.write("right/two.yaml", marks).parent).code == 0
    assert cli("report", ".", "--out", "b", "--expect", site.write("wrong/tow.yaml", marks).parent).code == 2


def test_fitting_the_missing_card_clears_the_host(site, gpu_machine, cli):
    site.add("one", scoring())
    expected = site.write("host.yaml", {"gpus": [{"model": "MI300X"}, {"model": "MI210"}]})
    assert site.verify("--expect-host", expected, stack="gpu").verdict == "REJECTED"
    gpu_machine.add_gpu("MI210")
    site.verify("--expect-host", expected, stack="gpu")
    assert cli("report", ".", "--out", "signed").code == 0


def test_a_sites_folder_with_a_report_in_it_is_no_run(site, gpu_machine, cli):
    site.add("one", scoring())
    cli("verify", "--stack", "gpu")
    assert [cli("report", folder, "--out", out).code for folder, out in (("runs", "."), (".", "again"))] == [0, 0]


@pytest.mark.parametrize("kept", ["plan.json", "run.json"])
def test_a_run_of_which_one_file_is_left_is_not_passed_over(site, gpu_machine, cli, kept):
    site.add("one", scoring())
    first = site.verify(stack="gpu").folder
    site.verify(stack="gpu")
    remnant = site.root / "remnant"
    remnant.mkdir()
    (first / kept).rename(remnant / kept)
    shutil.rmtree(first)
    assert cli("report", ".", "--out", "ours").code == 2
    (remnant / kept).write_text('{"from": "another tool"}')
    assert cli("report", ".", "--out", "a-strangers").code == 0
