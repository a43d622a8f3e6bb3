// Every kernel, as one module. The probe launches them by name through the driver's API.
#include "device/caches.cuh"
#include "device/dense.cuh"
#include "device/known_answers.cuh"
#include "device/memory.cuh"
