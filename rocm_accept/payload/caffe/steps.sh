#!/bin/sh
# DEVICE SEED STEPS: single solver steps on the device and on the CPU, compared.
# Every step starts again from the CPU's weights and momentum, since longer runs drift apart even when healthy.
. "$(dirname "$0")/common.sh"

use_device "$1"
seed=$2 steps=$3
require_seed "$seed"
require_count steps "$steps"
command -v python3 >/dev/null || cannot_try "comparing the steps needs python3"

# SIDE MODE STEP [WRAPPER]. Caffe draws the batch on the CPU in either mode, so one seed gives both sides the same.
take_step() {
    solver_with "net: \"work/$1.prototxt\"" "solver_mode: $2" "random_seed: $((seed % 1000000 * 1000 + $3))" \
        "max_iter: $(($3 + 1))" 'snapshot: 0' "snapshot_prefix: \"work/$1\"" \
        'test_iter: ' 'test_interval: ' 'display: ' >work/solver.prototxt
    previous=work/reference_iter_$3.solverstate
    [ "$3" != 0 ] || previous=''
    ${4:-command} "$caffe" train -solver work/solver.prototxt -snapshot="$previous" >"work/$1.log" 2>&1 || {
        status=$?
        cat "work/$1.log"
        echo "error: step $3 of $net failed on the $1 side" >&2
        exit "$status"
    }
}

event start
for name in LeNet CIFAR10_quick; do
    use_net "$name"
    net_without_data "type: \"gaussian\" std: $input_spread" 'type: "uniform" min: 0 max: 9.99' >work/device.prototxt
    # Even in CPU mode, a MIOpen layer would use the GPU while it is set up.
    sed 's/\(convolution\|pooling\)_param *{/& engine: CAFFE/' work/device.prototxt >work/reference.prototxt
    momentum=$(sed -n 's/^momentum: *//p' "$solver_file")
    # The first step only gives the others some momentum.
    take_step reference CPU 0
    for step in $(seq "$steps"); do
        take_step reference CPU "$step"
        take_step device "$mode" "$step" observed
        python3 "$here/compare_steps.py" "$name" "$step" "$momentum" \
            "work/reference_iter_$step" "work/reference_iter_$((step + 1))" "work/device_iter_$((step + 1))"
    done
    rm work/*_iter_*
done
fact device_name "$(sed -n 's/.*\] GPU 0: //p' work/device.log)"
report_evidence
event 'done'
