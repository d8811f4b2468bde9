#!/bin/sh
# Trains a net with `caffe train` and keeps outputs/model.caffemodel. Takes the flags of payload.train.
. "$(dirname "$0")/common.sh"

device='' data='' net='' seed='' batch_size='' display=100 stop_loss=0
: >work/settings
while [ $# -gt 0 ]; do
    [ $# -gt 1 ] || cannot_try "$1 needs a value"
    field=''
    case $1 in
    --device) device=$2 ;;
    --data) data=$2 ;;
    --net) net=$2 ;;
    --seed) seed=$2 ;;
    --batch-size) require_count "$1" "$2" && batch_size=$2 ;;
    --display) require_count "$1" "$2" && display=$2 ;;
    --stop-loss) require_amount "$1" "$2" && stop_loss=$2 ;;
    --iterations) require_count "$1" "$2" && field=max_iter ;;
    --test-iterations) require_count "$1" "$2" && field=test_iter ;;
    --test-interval | --stepsize) require_count "$1" "$2" && field=$(printf %s "${1#--}" | tr - _) ;;
    --learning-rate) require_amount "$1" "$2" && field=base_lr ;;
    --momentum | --weight-decay | --gamma | --power) require_amount "$1" "$2" && field=$(printf %s "${1#--}" | tr - _) ;;
    --lr-policy)
        case $2 in
        fixed | inv | step | exp) echo "lr_policy: \"$2\"" >>work/settings ;;
        *) cannot_try "$1: choose from fixed, inv, step, exp, not '$2'" ;;
        esac
        ;;
    *) cannot_try "there is no flag $1" ;;
    esac
    [ -z "$field" ] || echo "$field: $2" >>work/settings
    shift 2
done
use_device "$device"
use_net "$net"
require_fit "$data"
require_seed "$seed"

is_less() {
    awk -v a="$1" -v b="$2" 'BEGIN { exit !(a + 0 < b + 0) }'
}

# Passes the log on, and asks Caffe to save and stop once the loss has diverged or is low enough.
watch_loss() {
    while IFS= read -r line || [ -n "$line" ]; do
        printf '%s\n' "$line"
        case $line in
        *'] Iteration '*', loss = '*nan | *'] Iteration '*', loss = '*inf) stop_because diverged ;;
        *'] Iteration '[1-9]*', loss = '*) ! is_less "${line##* }" "$stop_loss" || stop_because converged ;;
        esac
    done
}

stop_because() {
    [ -e work/stop_reason ] || { echo "$1" >work/stop_reason && kill -INT "$(cat work/pid)" 2>/dev/null; } || true
}

# Caffe tests only at multiples of test_interval, and not at all when it is asked to stop.
test_checkpoint() {
    caffe_on_device test -model outputs/net.prototxt -weights outputs/model.caffemodel \
        -iterations "$(sed -n 's/^test_iter: *//p' outputs/solver.prototxt)" >work/test.log 2>&1 || {
        cat work/test.log
        exit 1
    }
    for output in accuracy loss; do
        value=$(sed -n "s/.*\\] $output = \\([^ ]*\\).*/\\1/p" work/test.log | sed 's/-\?nan/NaN/; s/inf/Infinity/')
        sample "test/$output" "$value" "\"iteration\": $1, \"net\": 0"
    done
}

set -- 'net: "outputs/net.prototxt"' "solver_mode: $mode" "random_seed: $seed" "display: $display" \
    'snapshot: 0' 'snapshot_prefix: "work/model"'
# A threshold is for the mean loss between two displays, not for one lucky batch.
! is_less 0 "$stop_loss" || set -- "$@" "average_loss: $display"
while IFS= read -r setting; do
    set -- "$@" "$setting"
done <work/settings
solver_with "$@" >outputs/solver.prototxt
# The first data layer is the one for training.
awk -v size="$batch_size" 'size && !done && sub(/batch_size: *[0-9]+/, "batch_size: " size) { done = 1 } 1' \
    "$net_file" >outputs/net.prototxt
convert_data "$data"

{
    status=0
    # Caffe takes over the shell's process id, and must not inherit its trace, in which control has been transferred.
    # shellcheck disable=SC2016
    observed sh -c 'echo $$ >work/pid && rm -f work/bindings.$$ && exec "$@"' sh \
        "$caffe" train -solver outputs/solver.prototxt || status=$?
    echo "$status" >work/status
} 2>&1 | watch_loss | tee work/train.log
status=$(cat work/status)
[ "$status" = 0 ] || exit "$status"

set -- work/model_iter_*.caffemodel
mv "$1" outputs/model.caffemodel
last_iteration=$(printf %s "$1" | tr -cd 0-9)
grep -q "Iteration $last_iteration, Testing net" work/train.log || test_checkpoint "$last_iteration"
fact stop_reason "$(cat work/stop_reason 2>/dev/null || echo iteration limit)"
fact checkpoint outputs/model.caffemodel
report_evidence
