# shellcheck shell=sh
# The payload protocol for shell programs: one JSON object a line.

ROCM_PATH=${ROCM_PATH:-/opt/rocm}
OVERRIDES='(HSA_(OVERRIDE_|ENABLE_|XNACK|NO_SCRATCH|CU_MASK|FORCE_)|MIOPEN_(DEBUG_|FIND_|GEMM_)|HCC_(SERIALIZE|UNPINNED)_'
OVERRIDES="$OVERRIDES|ROCBLAS_(USE_|TENSILE_|INTERNAL_)|AMD_SERIALIZE_|HIP_LAUNCH_BLOCKING)[A-Z0-9_]*"

event() {
    printf '{"event": "%s"}\n' "$1"
}

# NAME TEXT. What is not known is left unsaid.
fact() {
    [ -n "$2" ] || return 0
    printf '{"fact": "%s", "value": "%s"}\n' "$1" "$(printf %s "$2" | tr -d '\000-\037' | sed 's/["\\]/\\&/g')"
}

# METRIC NUMBER [METADATA]
sample() {
    printf '{"metric": "%s", "value": %s, "unit": "", "metadata": {%s}, "timestamp": %s}\n' "$1" "$2" "${3:-}" "$(date +%s)"
}

# The work could not be tried, which is no fault of the GPU's.
cannot_try() {
    echo "error: $*" >&2
    exit 125
}

report_rocm() {
    # Old releases have version-dev only.
    fact rocm_version "$(cat "$ROCM_PATH/.info/version" "$ROCM_PATH/.info/version-dev" 2>/dev/null | head -n 1)"
    env | grep -E "^($OVERRIDES)=" | while IFS='=' read -r name value; do
        fact "override/$name" "$value"
    done
}
