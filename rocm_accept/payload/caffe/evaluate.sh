#!/bin/sh
# DEVICE DATA BATCHES: `caffe test` on the one .caffemodel in inputs/checkpoint, written by either family.
. "$(dirname "$0")/common.sh"

use_device "$1"
data=$2 batches=$3
require_count test_iterations "$batches"
set -- inputs/checkpoint/*.caffemodel
{ [ $# = 1 ] && [ -f "$1" ]; } || cannot_try "inputs/checkpoint must hold one .caffemodel"

# The file begins with the net's name.
name=$(head -c 32 "$1" | LC_ALL=C grep -aoE 'LeNet|SmallNet|CIFAR10_quick') ||
    cannot_try "$1 holds none of the nets LeNet, SmallNet, CIFAR10_quick"
use_net "$name"
require_fit "$data"
# Caffe would split a name at its commas.
ln -s "../$1" work/checkpoint.caffemodel
convert_data "$data"
caffe_on_device test -model "$net_file" -weights work/checkpoint.caffemodel -iterations "$batches"
report_evidence
