// Prints NVTX ranges, in the place of a profiler.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <stdio.h>

static int push(const char *name) { return printf("push %s\n", name); }
static int pop(void) { return puts("pop"); }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t exportTable) {
  const NvtxExportTableCallbacks *callbacks = exportTable(NVTX_ETID_CALLBACKS);
  NvtxFunctionTable table;
  unsigned size;
  if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size))
    return 0;
  *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
  *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
  return 1;
}
