/* For structs that both sides read: a pointer to the device, and a CUdeviceptr to the host. */
#pragma once

#ifdef __CUDACC__
#define DEVICE_POINTER(Type) Type *
#else
#define DEVICE_POINTER(Type) unsigned long long
#endif
