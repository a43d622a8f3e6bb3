# Preloaded into every process of a job, so it is C and links libc alone.
# Link-time optimization would drop what only the assembly calls, and fortified calls need a newer libc.
add_compile_options(-fno-lto -U_FORTIFY_SOURCE)

# The part that only reads files, which `gpuenv doctor` shares.
add_library(gpuenv_shadow_rules STATIC elf_image.c loader_cache.c search.c nccl_settings.c net_plugin.c
            nccl_compatibility.c rules.c)
add_library(gpuenv_shadow MODULE brought_plugin.c entry.c nccl_choice.c process.c redirect.c runtime_start.c say.c
            script_choices.c)
# For brought_plugin.c. Unlike a RUNPATH, this comes before an image's LD_LIBRARY_PATH.
target_link_options(gpuenv_shadow PRIVATE LINKER:--disable-new-dtags)
set_target_properties(gpuenv_shadow PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
target_link_libraries(gpuenv_shadow PRIVATE gpuenv_shadow_rules ${CMAKE_DL_LIBS})
# Before glibc 2.34 it needs libdl. Its calls are weak (see process.c), so --as-needed would drop that.
target_link_options(gpuenv_shadow PRIVATE LINKER:--no-as-needed)
gpuenv_export_only(gpuenv_shadow exports.map)
gpuenv_install(gpuenv_shadow ${GPUENV_PRIVATE_LIB} runtime)
