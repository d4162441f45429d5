/* <assert.h>. NVRTC has assert built in. */
