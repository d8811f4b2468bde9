# shellcheck shell=sh disable=SC2034
# What the Caffe programs share. CAFFE_ROOT is a built Caffe source tree, in an image or on the host.
set -eu

here=$(dirname "$0")
. "$here/../emit.sh"
. "$here/evidence.sh"
. "$here/nets.sh"

CAFFE_ROOT=${CAFFE_ROOT:-/opt/caffe}
caffe=$CAFFE_ROOT/build/tools/caffe
[ -x "$caffe" ] || cannot_try "there is no $caffe: set CAFFE_ROOT to a Caffe source tree that has been built"
mkdir -p work outputs

# Sets device, and mode for a solver.
use_device() {
    case $1 in
    gpu) device=gpu mode=GPU ;;
    cpu) device=cpu mode=CPU ;;
    *) cannot_try "the device is gpu or cpu, not '$1'" ;;
    esac
}

require_file() {
    [ -r "$1" ] || cannot_try "cannot read $1"
}

# NAME VALUE
require_count() {
    printf '%s\n' "$2" | grep -Eqx '[1-9][0-9]{0,8}' || cannot_try "$1: '$2' is not a whole number above 0"
}

require_amount() {
    printf '%s\n' "$2" | grep -Eqx '((0|[1-9][0-9]*)\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?' ||
        cannot_try "$1: '$2' is not a number of 0 or more"
}

require_seed() {
    [ "$1" = 0 ] || require_count seed "$1"
}

# A step of preparation. Its output is shown only if it fails, since a second Caffe log would read as another attempt.
prepare() {
    "$@" >work/prepare.log 2>&1 || {
        tail -n 20 work/prepare.log >&2
        cannot_try "could not prepare the data: $1 failed"
    }
}

# mnist, digits or cifar10, into the databases that Caffe's example nets name.
convert_data() {
    case $1 in
    mnist) convert_digits inputs/mnist ;;
    digits)
        mkdir -p work/digits
        prepare python3 "$here/../digits.py" work/digits
        convert_digits work/digits
        ;;
    cifar10)
        for batch in data_batch_1 data_batch_2 data_batch_3 data_batch_4 data_batch_5 test_batch; do
            require_file "inputs/cifar10/$batch.bin"
        done
        mkdir -p examples/cifar10
        prepare "$CAFFE_ROOT/build/examples/cifar10/convert_cifar_data.bin" inputs/cifar10 examples/cifar10 lmdb
        prepare "$CAFFE_ROOT/build/tools/compute_image_mean" -backend=lmdb \
            examples/cifar10/cifar10_train_lmdb examples/cifar10/mean.binaryproto
        ;;
    esac
}

convert_digits() {
    mkdir -p examples/mnist
    for split in train:train t10k:test; do
        images=$1/${split%:*}-images-idx3-ubyte labels=$1/${split%:*}-labels-idx1-ubyte
        require_file "$images"
        require_file "$labels"
        prepare "$CAFFE_ROOT/build/examples/mnist/convert_mnist_data.bin" "$images" "$labels" \
            "examples/mnist/mnist_${split#*:}_lmdb" --backend=lmdb
    done
}

# `caffe test` and `caffe time` choose the device by a flag, where `caffe train` reads its solver.
caffe_on_device() {
    if [ "$device" = gpu ]; then
        observed "$caffe" "$@" -gpu 0
    else
        "$caffe" "$@"
    fi
}
