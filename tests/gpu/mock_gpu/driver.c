/* A stand-in for libcuda.so.1, built against NVIDIA's own cuda.h and reached through its bindings.

   It is as strict as the documentation allows. Work on a stream waits until that stream is
   synchronised, fresh memory holds junk, and a kernel may touch only the device's memory, at
   aligned addresses. Each thread of a block is a coroutine, and they start from the last. */
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define STACK (256 << 10)
#define NEEDS(condition, error) if (!(condition)) return CUDA_ERROR_##error
#define IN_CONTEXT NEEDS(depth, INVALID_CONTEXT); if (mock_fault) return mock_fault

typedef struct { void (*kernel)(void *), (*globals)(void); size_t packet; char name[200]; } Code;
typedef struct { char *start; size_t size; } Range;
typedef struct { Code code; Range shared, constants; unsigned registers; } Module;
typedef struct Work {
    struct Work *next;
    CUstream stream;
    void *to, *from, *staged;
    size_t size;
    Module *module;
    unsigned grid[3], block[3];
} Work;

/* What the tests set and read. */
int (*mock_compile)(const char *ptx, Code *code);
int mock_present = 1, mock_fault, mock_allocations, mock_launches, mock_sent;
size_t mock_stack = 1024, mock_room = 1 << 30;
CUstream mock_stream;

static __thread int depth;
static Range ranges[4096];
static int range_count;
static Work *queue;
static Module *loading;

static void allow(void *start, size_t size) { ranges[range_count++] = (Range){start, size}; }
static int holds(Range range, const char *at, size_t size) {
    return range.start <= at && at + size <= range.start + range.size;
}
static int on_device(const void *at, size_t size) {
    for (int n = 0; n < range_count; n++) if (holds(ranges[n], at, size)) return 1;
    return 0;
}
void mock_global(void *start, size_t size, int space) {
    allow(start, size);
    if (space == 3) loading->shared = (Range){start, size};
    if (space == 4) loading->constants = (Range){start, size};
}

/* Threads. */
enum { READY, AT_BARRIER, IN_WARP, ENDED };
static struct Thread { ucontext_t context; int state; unsigned at[3], offered, lane, result; }
    threads[1024], *now;
static ucontext_t scheduler;
static Work *running;
static unsigned block_at[3];
static char *stacks;

static void pause_as(int state) { now->state = state; swapcontext(&now->context, &scheduler); }
static void start(void) { running->module->code.kernel(running->staged); pause_as(ENDED); }

void mock_access(char *at, size_t align) {
    Range packet = {running->staged, running->module->code.packet};
    Range stack = {stacks + (now - threads) * STACK, STACK};
    if (!holds(packet, at, 1) && !holds(stack, at, 1) && !on_device(at, 1))
        mock_fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    else if ((uintptr_t)at % align)
        mock_fault = CUDA_ERROR_MISALIGNED_ADDRESS;
    if (mock_fault) pause_as(ENDED);
}
#define REGISTER(name, from) \
    unsigned mock_read_ptx_sreg_##name##_x(void) { return from[0]; } \
    unsigned mock_read_ptx_sreg_##name##_y(void) { return from[1]; } \
    unsigned mock_read_ptx_sreg_##name##_z(void) { return from[2]; }
REGISTER(tid, now->at) REGISTER(ntid, running->block) REGISTER(ctaid, block_at)
void mock_barrier_cta_sync_all(void) { pause_as(AT_BARRIER); }
static unsigned in_warp(unsigned offered, unsigned lane) {
    now->offered = offered, now->lane = lane;
    pause_as(IN_WARP);
    return now->result;
}
unsigned mock_vote_ballot_sync(void) { return in_warp(0, 32); }
unsigned mock_shfl_sync_idx_i32(unsigned mask, unsigned value, unsigned lane) {
    (void)mask;
    return in_warp(value, lane % 32);
}

static int release_warp(struct Thread *warp, unsigned lanes) {
    unsigned waiting = 0;
    for (unsigned n = 0; n < lanes; n++) {
        if (warp[n].state == AT_BARRIER) return 0;
        waiting |= (unsigned)(warp[n].state == IN_WARP) << n;
    }
    for (unsigned n = 0; n < lanes; n++) {
        if (warp[n].state != IN_WARP) continue;
        unsigned lane = warp[n].lane;
        warp[n].result = lane == 32 ? waiting : waiting >> lane & 1 ? warp[lane].offered : 0xBAD;
        warp[n].state = READY;
    }
    return waiting != 0;
}

static void run_block(unsigned *extents) {
    unsigned count = extents[0] * extents[1] * extents[2];
    if (running->module->shared.size)
        memset(running->module->shared.start, 0xAB, running->module->shared.size);
    for (unsigned n = 0; n < count; n++) {
        now = &threads[n];
        now->state = READY;
        now->at[0] = n % extents[0], now->at[1] = n / extents[0] % extents[1];
        now->at[2] = n / extents[0] / extents[1];
        getcontext(&now->context);
        now->context.uc_stack = (stack_t){.ss_sp = stacks + (size_t)n * STACK, .ss_size = STACK};
        makecontext(&now->context, start, 0);
    }
    for (int moved = 1; moved && !mock_fault;) {
        for (now = threads + count; now-- > threads && !mock_fault;)
            if (now->state == READY) swapcontext(&scheduler, &now->context);
        moved = 0;
        for (unsigned n = 0; n < count; n += 32)
            moved |= release_warp(threads + n, count - n < 32 ? count - n : 32);
        if (moved) continue;
        for (unsigned n = 0; n < count; n++) {
            if (threads[n].state == IN_WARP) mock_fault = CUDA_ERROR_LAUNCH_TIMEOUT;
            if (threads[n].state == AT_BARRIER) threads[n].state = READY, moved = 1;
        }
    }
}

static void perform(Work *work) {
    if (!work->module) {
        memcpy(work->to, work->from, work->size);
        return;
    }
    running = work;
    stacks = stacks ? stacks : malloc((size_t)1024 * STACK);
    for (block_at[2] = work->grid[2]; block_at[2]--;)
        for (block_at[1] = 0; block_at[1] < work->grid[1]; block_at[1]++)
            for (block_at[0] = work->grid[0]; block_at[0]-- && !mock_fault;) run_block(work->block);
}

/* Streams. Null means all of them. */
static void drain(CUstream stream) {
    for (Work **link = &queue, *work; (work = *link);) {
        if (stream && work->stream != stream) {
            link = &work->next;
            continue;
        }
        if (!mock_fault) perform(work);
        *link = work->next;
        free(work->staged), free(work);
    }
}
static CUresult enqueue(Work work, const void *staged, size_t size) {
    Work **link = &queue;
    while (*link) link = &(*link)->next;
    work.stream = work.stream ? work.stream : CU_STREAM_LEGACY;
    if (staged) work.staged = memcpy(malloc(size), staged, size);
    *(*link = malloc(sizeof work)) = work;
    return CUDA_SUCCESS;
}

/* The API. */
CUresult cuInit(unsigned flags) { NEEDS(!flags, INVALID_VALUE); NEEDS(mock_present, NO_DEVICE); return 0; }
CUresult cuDriverGetVersion(int *version) { *version = CUDA_VERSION; return 0; }
CUresult cuGetErrorString(CUresult error, const char **text) { (void)error; *text = "as the mock says"; return 0; }
CUresult cuDeviceGetCount(int *count) { *count = 1; return 0; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { NEEDS(!ordinal, INVALID_DEVICE); *device = 0; return 0; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute name, CUdevice device) {
    NEEDS(!device, INVALID_DEVICE);
    *value = name == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
    return 0;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    NEEDS(!device, INVALID_DEVICE);
    *context = (CUcontext)ranges;
    return 0;
}
CUresult cuCtxPushCurrent(CUcontext context) { NEEDS(context == (CUcontext)ranges, INVALID_CONTEXT); depth++; return 0; }
CUresult cuCtxPopCurrent(CUcontext *context) { NEEDS(depth, INVALID_CONTEXT); depth--; *context = (CUcontext)ranges; return 0; }
CUresult cuCtxGetCurrent(CUcontext *context) { *context = depth ? (CUcontext)ranges : NULL; return 0; }
CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    IN_CONTEXT; NEEDS(limit == CU_LIMIT_STACK_SIZE, UNSUPPORTED_LIMIT);
    *value = mock_stack;
    return 0;
}
CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    IN_CONTEXT; NEEDS(limit == CU_LIMIT_STACK_SIZE, UNSUPPORTED_LIMIT); NEEDS(value <= 512 << 10, INVALID_VALUE);
    mock_stack = value;
    return 0;
}
CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    IN_CONTEXT; NEEDS(size, INVALID_VALUE); NEEDS(size <= mock_room, OUT_OF_MEMORY);
    void *start = memset(aligned_alloc(256, (size + 255) & -256), 0xCD, size);
    allow(start, size), mock_allocations++, *address = (CUdeviceptr)start;
    return 0;
}
CUresult cuMemFree(CUdeviceptr address) {
    NEEDS(depth, INVALID_CONTEXT);
    drain(NULL);
    for (int n = 0; n < range_count; n++)
        if (ranges[n].start == (char *)address) {
            free(ranges[n].start), ranges[n] = ranges[--range_count], mock_allocations--;
            return mock_fault;
        }
    return CUDA_ERROR_INVALID_VALUE;
}
CUresult cuMemHostAlloc(void **host, size_t size, unsigned flags) {
    IN_CONTEXT;
    *host = memset(malloc(size), 0xCD, size);
    if (flags & CU_MEMHOSTALLOC_DEVICEMAP) allow(*host, size);
    return 0;
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *host, unsigned flags) {
    IN_CONTEXT; NEEDS(!flags && on_device(host, 1), INVALID_VALUE);
    *address = (CUdeviceptr)host;
    return 0;
}
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute name, CUdeviceptr address) {
    NEEDS(name == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL && on_device((void *)address, 1), INVALID_VALUE);
    *(int *)value = 0;
    return 0;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    IN_CONTEXT; NEEDS(on_device((void *)to, size), INVALID_VALUE);
    mock_sent++;
    return enqueue((Work){.stream = stream, .to = (void *)to, .from = (void *)from, .size = size}, NULL, 0);
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    IN_CONTEXT; NEEDS(on_device((void *)from, size), INVALID_VALUE);
    return enqueue((Work){.stream = stream, .to = to, .from = (void *)from, .size = size}, NULL, 0);
}
CUresult cuStreamCreate(CUstream *stream, unsigned flags) { IN_CONTEXT; (void)flags; *stream = malloc(1); return 0; }
CUresult cuStreamSynchronize(CUstream stream) {
    IN_CONTEXT;
    drain(stream ? stream : CU_STREAM_LEGACY);
    return mock_fault;
}
CUresult cuModuleLoadDataEx(CUmodule *handle, const void *ptx, unsigned count, CUjit_option *names, void **values) {
    IN_CONTEXT;
    char *log = NULL;
    size_t room = 0;
    loading = calloc(1, sizeof *loading), loading->registers = 255;
    for (unsigned n = 0; n < count; n++) {
        if (names[n] == CU_JIT_ERROR_LOG_BUFFER) log = values[n];
        if (names[n] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) room = (unsigned)(uintptr_t)values[n];
        if (names[n] == CU_JIT_MAX_REGISTERS) loading->registers = (unsigned)(uintptr_t)values[n];
    }
    if (!mock_compile(ptx, &loading->code)) {
        snprintf(log, room, "the mock's log");
        return CUDA_ERROR_INVALID_PTX;
    }
    loading->code.globals();
    *handle = (CUmodule)loading;
    return 0;
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    IN_CONTEXT; NEEDS(!strcmp(((Module *)module)->code.name, name), NOT_FOUND);
    *function = (CUfunction)module;
    return 0;
}
CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
    Range constants = ((Module *)module)->constants;
    IN_CONTEXT; NEEDS(constants.size && !strcmp(name, "unboxed_constants"), NOT_FOUND);
    *address = (CUdeviceptr)constants.start, *size = constants.size;
    return 0;
}
CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream, void **parameters,
                        void **extra) {
    Module *module = (Module *)function;
    IN_CONTEXT; NEEDS(parameters && !extra && !shared && gx && gy && gz && bx && by && bz, INVALID_VALUE);
    NEEDS(gx < 1u << 31 && gy < 65536 && gz < 65536 && bz <= 64 && bx * by * bz <= 1024, INVALID_VALUE);
    NEEDS(module->registers * ((bx * by * bz + 31) & -32) <= 65536, LAUNCH_OUT_OF_RESOURCES);
    mock_launches++, mock_stream = stream;
    Work work = {.stream = stream, .module = module, .grid = {gx, gy, gz}, .block = {bx, by, bz}};
    return enqueue(work, parameters[0], module->code.packet);
}

/* The bindings find everything through this. cuda.h gives each name its current version. */
#define ENTRY(name) if (!strcmp(symbol, #name)) *found = (void *)name;
CUresult cuGetProcAddress(const char *symbol, void **found, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status) {
    (void)version, (void)flags, (void)status, *found = NULL;
    ENTRY(cuInit) ENTRY(cuDriverGetVersion) ENTRY(cuGetErrorString) ENTRY(cuDeviceGetCount)
    ENTRY(cuDeviceGet) ENTRY(cuDeviceGetAttribute) ENTRY(cuDevicePrimaryCtxRetain)
    ENTRY(cuCtxPushCurrent) ENTRY(cuCtxPopCurrent) ENTRY(cuCtxGetCurrent) ENTRY(cuCtxGetLimit)
    ENTRY(cuCtxSetLimit) ENTRY(cuMemAlloc) ENTRY(cuMemFree) ENTRY(cuMemHostAlloc)
    ENTRY(cuMemHostGetDevicePointer) ENTRY(cuPointerGetAttribute) ENTRY(cuMemcpyHtoDAsync)
    ENTRY(cuMemcpyDtoHAsync) ENTRY(cuStreamCreate) ENTRY(cuStreamSynchronize)
    ENTRY(cuModuleLoadDataEx) ENTRY(cuModuleGetFunction) ENTRY(cuModuleGetGlobal)
    ENTRY(cuLaunchKernel) ENTRY(cuGetProcAddress)
    return 0;
}
