/* The compiled kernels, in the section where cuobjdump looks for them. */
__asm__(
    ".pushsection .nv_fatbin, \"a\"\n"
    ".balign 8\n"
    ".global " GPUENV_SYMBOL
    "\n"
    ".hidden " GPUENV_SYMBOL "\n" GPUENV_SYMBOL
    ":\n"
    ".incbin \"" GPUENV_FATBIN
    "\"\n"
    ".popsection\n");
