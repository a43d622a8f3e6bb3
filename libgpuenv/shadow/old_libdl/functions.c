/* Only for the linker, and never installed: libdl as it was before glibc 2.34 moved these functions into libc. An old
 * glibc stops any program whose preload library looks for them in libc, while a new one takes either place. */
void dlsym(void) {}
void dlvsym(void) {}
void dladdr1(void) {}
