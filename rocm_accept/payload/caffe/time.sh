#!/bin/sh
# DEVICE NET ITERATIONS: `caffe time`, layer by layer, at the net's usual batch size.
. "$(dirname "$0")/common.sh"

use_device "$1"
require_count iterations "$3"
case $2 in
[Cc]affe[Nn]et)
    deploy=$CAFFE_ROOT/models/bvlc_reference_caffenet/deploy.prototxt
    require_file "$deploy"
    # With no loss in the net, Caffe would skip most of the backward pass.
    echo 'force_backward: true' | cat - "$deploy" >outputs/net.prototxt
    ;;
*)
    use_net "$2"
    # Constants are filled in once. Random batches would be drawn on the CPU, inside the timed pass.
    net_without_data "type: \"constant\" value: $input_spread" 'type: "constant"' >outputs/net.prototxt
    ;;
esac
caffe_on_device time -model outputs/net.prototxt -iterations "$3"
report_evidence
