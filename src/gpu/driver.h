// Intel's OpenCL driver.
#ifndef TW_GPU_DRIVER_H
#define TW_GPU_DRIVER_H

#include "base/file.h"

#define TW_GPU_DRIVER "/etc/OpenCL/vendors/intel.icd"

static inline struct tw_error *tw_gpu_require_driver(void)
{
	return tw_is_file(TW_GPU_DRIVER)
		       ? NULL
		       : tw_error_new(TW_ERR_UNSUPPORTED,
				      "Intel's OpenCL driver is not listed in " TW_GPU_DRIVER
				      "; install the package intel-opencl-icd");
}

#endif
