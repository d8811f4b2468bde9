// Stands in for a GPU: runs a kernel's threads one after another on the CPU. FAULT in the environment plants a fault.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#define __global__
typedef int hipError_t;
enum { hipSuccess, hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipErrorLaunchFailure = 719 };
struct dim3 {
    unsigned x;
    dim3(unsigned size = 0) : x(size) {}
};
static dim3 gridDim, blockDim, blockIdx, threadIdx;

#ifdef HCC_ERA
#define __HIP_PLATFORM_HCC__
struct hipDeviceProp_t {
    char name[256] = "Vega 10";
    int gcnArch = 900;
};
#else
#define __HIP_PLATFORM_AMD__
struct hipDeviceProp_t {
    char name[256] = "AMD Instinct MI300X";
    char gcnArchName[256] = "gfx942:sramecc+:xnack-";
};
#endif

inline bool fault(const char *name) { return getenv("FAULT") && std::string(getenv("FAULT")) == name; }
inline const char *hipGetErrorName(int status) { return status ? "hipErrorLaunchFailure" : "hipSuccess"; }
inline int hipGetDeviceCount(int *count) { return *count = 1, 0; }
inline int hipGetDeviceProperties(hipDeviceProp_t *, int) { return 0; }
inline int hipDeviceGetPCIBusId(char *address, int, int) { return strcpy(address, "0000:0a:00.0"), 0; }
inline int hipMalloc(void **memory, size_t bytes) { return *memory = malloc(bytes), 0; }
inline int hipFree(void *memory) { return free(memory), 0; }
inline int hipMemset(void *memory, int value, size_t bytes) { return memset(memory, value, bytes), 0; }
inline int hipGetLastError() { return 0; }
inline int hipDeviceSynchronize() { return fault("crash") ? hipErrorLaunchFailure : hipSuccess; }
inline int hipMemcpy(void *to, const void *from, size_t bytes, int direction) {
    memcpy(to, from, bytes);
    if (direction == hipMemcpyDeviceToHost && fault("low bit")) static_cast<char *>(to)[4 * 77] ^= 1;
    return 0;
}
#define hipLaunchKernelGGL(kernel, blocks, threads, shared, stream, ...)                         \
    for (gridDim = blocks, blockDim = threads; !fault("idle") && blockIdx.x < gridDim.x; ++blockIdx.x) \
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) kernel(__VA_ARGS__)
