# shellcheck shell=sh disable=SC2034,SC2154
# Nets and solvers, derived from the examples of the Caffe under test.

# Sets net, net_file, solver_file, and what the net takes: data_sets, input_shape, and input_spread after preprocessing.
use_net() {
    net=$(printf %s "$1" | tr '[:upper:]' '[:lower:]')
    case $net in
    lenet | smallnet)
        net_file=$CAFFE_ROOT/examples/mnist/lenet_train_test.prototxt
        solver_file=$CAFFE_ROOT/examples/mnist/lenet_solver.prototxt
        data_sets='mnist digits' input_shape='dim: 64 dim: 1 dim: 28 dim: 28' input_spread=0.3
        ;;
    cifar10_quick)
        net_file=$CAFFE_ROOT/examples/cifar10/cifar10_quick_train_test.prototxt
        solver_file=$CAFFE_ROOT/examples/cifar10/cifar10_quick_solver.prototxt
        data_sets=cifar10 input_shape='dim: 100 dim: 3 dim: 32 dim: 32' input_spread=64
        ;;
    *) cannot_try "there is no net '$1': choose from LeNet, SmallNet, CIFAR10_quick" ;;
    esac
    require_file "$net_file"
    require_file "$solver_file"
    if [ "$net" = smallnet ]; then
        { echo 'name: "SmallNet"' && layers keep Data <"$net_file" && cat "$here/smallnet.prototxt"; } >work/smallnet.prototxt
        net_file=work/smallnet.prototxt
    fi
}

require_fit() {
    case " $data_sets " in
    *" $1 "*) ;;
    *) cannot_try "the net $net takes the data $data_sets, not '$1'" ;;
    esac
}

# keep|drop TYPES: filters the layers of the net on standard input.
layers() {
    awk -v action="$1" -v types="type: \"($2)\"" '
        /^layer/ { text = ""; named = 0 }
        { text = text $0 "\n" }
        $0 ~ types { named = 1 }
        /^}/ && named == (action == "keep") { printf "%s", text }'
}

# PICTURE_FILLER LABEL_FILLER: the net with made-up batches of the usual size in place of its databases.
net_without_data() {
    grep '^name:' "$net_file"
    cat <<LAYER
layer {
  name: "data" type: "DummyData" top: "data" top: "label"
  dummy_data_param {
    shape { $input_shape } data_filler { $1 }
    shape { ${input_shape%% dim: *} } data_filler { $2 }
  }
}
LAYER
    layers drop 'Data|Accuracy' <"$net_file"
}

# "FIELD: VALUE"...: the example's solver with these fields in place of its own. An empty value leaves one out.
solver_with() {
    replaced=snapshot_format
    for setting; do
        replaced="$replaced|${setting%%:*}"
        [ -z "${setting#*: }" ] || printf '%s\n' "$setting"
    done
    sed -E "/^ *(#|\$|($replaced):)/d" "$solver_file"
}
