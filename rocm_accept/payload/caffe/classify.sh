#!/bin/sh
# DEVICE: CaffeNet on the picture of a cat. The program takes no device: it uses the GPU unless built without one.
. "$(dirname "$0")/common.sh"

use_device "$1"
set -- "$CAFFE_ROOT/models/bvlc_reference_caffenet/deploy.prototxt" inputs/caffenet/bvlc_reference_caffenet.caffemodel \
    inputs/imagenet/imagenet_mean.binaryproto inputs/imagenet/synset_words.txt "$CAFFE_ROOT/examples/images/cat.jpg"
for file; do
    require_file "$file"
done
observed "$CAFFE_ROOT/build/examples/cpp_classification/classification.bin" "$@"
fact net "$(sed -n 's/^name: *"\(.*\)".*/\1/p' "$1")"
report_evidence
