# shellcheck shell=sh disable=SC2154
# Evidence of what did the work. Caffe's log names neither vendor nor library, and classification.bin logs no device.
#
# The dynamic linker binds a function when it is first called, and can say so. Its trace of the very process that
# computed the result therefore shows whether MIOpen, the GPU's BLAS or only the CPU's was called.

observed() {
    if [ "$device" = gpu ]; then
        env -u LD_BIND_NOW LD_DEBUG=bindings LD_DEBUG_OUTPUT="$PWD/work/bindings" "$@"
    else
        "$@"
    fi
}

# LIBRARY FUNCTION, as patterns. A binding made before the program had control shows only that it was linked.
was_called() {
    awk -v wanted=" to [^ ]*/$1[^ /]* .*symbol .$2" '
        FNR == 1 { running = 0 }
        /transferring control/ { running = 1 }
        running && $0 ~ wanted { called = 1; exit }
        END { exit !called }' work/bindings.*
}

report_evidence() {
    if [ "$device" = cpu ]; then
        report_cpu
    elif was_called libMIOpen miopenConvolutionForward"'"; then
        report_gpu miopen
    elif was_called libcudnn cudnnConvolutionForward"'"; then
        report_gpu cudnn
    elif was_called 'lib(hip|cu)blas' '(hip|cu)blasSgemm'; then
        report_gpu native
    elif was_called lib cblas_sgemm; then
        report_cpu
    fi
}

report_cpu() {
    fact device cpu
    fact device_vendor cpu
    fact conv_backend native
}

report_gpu() {
    fact device gpu
    fact conv_backend "$1"
    # HIP also runs on NVIDIA's driver. The HSA runtime is AMD's.
    if grep -q '/libcuda\.so' work/bindings.*; then
        fact device_vendor nvidia
    elif grep -q '/libhsa-runtime64' work/bindings.*; then
        fact device_vendor amd
        fact gfx "$("$ROCM_PATH/bin/rocminfo" 2>/dev/null | sed -n 's/^ *Name: *\(gfx[0-9a-f]*\) *$/\1/p' | head -n 1)"
        fact miopen_version "$(sed -n 's/^#define MIOPEN_VERSION_\(MAJOR\|MINOR\|PATCH\) *//p' \
            "$ROCM_PATH/include/miopen/version.h" 2>/dev/null | paste -sd .)"
        report_rocm
    fi
}
