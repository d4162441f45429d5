/* <time.h>. NVRTC has clock and clock_t built in. */
